# Writes layers and docker-archives into $IMAGES, and skips those whose inputs are unchanged.
IMAGES=$ROOT/.toolchain/images
PATH=$ROOT/.toolchain/main/bin:$PATH:/usr/sbin:/sbin
umask 022

die() { echo "images: $*" >&2 && exit 1; }
digest() { sha256sum | cut -d' ' -f1; }
archive_of() { echo "$IMAGES/${1/:/-}.tar"; }

# Holds a lock until the script ends, and gives it the scratch directory $WORK.
lock() { # NAME
  mkdir -p "$IMAGES/layers"
  exec 9>"$IMAGES/$1.lock" && flock 9
  WORK=$IMAGES/$1.work
  rm -rf "$WORK" && mkdir "$WORK"
  trap 'rm -rf "$WORK"' EXIT
}

is_current() { [[ -e $1 && $(cat "$1.key" 2>/dev/null) == "$2" ]]; } # FILE KEY

# A reader of the old file keeps it, and an interrupted build leaves no key.
publish() { # NEW_FILE FILE KEY
  rm -f "$2.key"
  mv "$1" "$2"
  echo "$3" >"$2.key"
}

# The same files give the same bytes, so nodes share a layer between images and between builds.
pack() { tar --create --sort=name --mtime=@1000000000 --numeric-owner --directory "$1" .; }

# Makes a layer from what the function layer_NAME puts in the current directory.
layer() { # NAME KEY
  local file=$IMAGES/layers/$1.tar
  if is_current "$file" "$2"; then return; fi
  mkdir "$WORK/$1"
  (cd "$WORK/$1"; "layer_$1")
  pack "$WORK/$1" | tee "$WORK/layer.tar" | digest >"$file.digest"
  publish "$WORK/layer.tar" "$file" "$2"
}

# Writes $WORK/config.json. CONFIG is the members of the image's `config` object, in JSON.
configure_image() { # CONFIG LAYER...
  local layer ids=''
  for layer in "${@:2}"; do ids+=",\"sha256:$(<"$IMAGES/layers/$layer.tar.digest")\""; done
  echo "{\"architecture\": \"amd64\", \"os\": \"linux\", \"config\": {$1},
    \"rootfs\": {\"type\": \"layers\", \"diff_ids\": [${ids#,}]}}" >"$WORK/config.json"
}

# Writes the image's archive, and prints its path.
image() { # NAME:TAG CONFIG LAYER...
  local name=$1 archive layer files='' key
  archive=$(archive_of "$name")
  configure_image "${@:2}"
  shift 2
  for layer; do files+=",\"$layer.tar\""; done
  key=$(digest <"$WORK/config.json")
  if ! is_current "$archive" "$key"; then
    echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"lab.test/$name\"], \"Layers\": [${files#,}]}]" >"$WORK/manifest.json"
    tar -cf "$WORK/image.tar" -C "$WORK" manifest.json config.json -C "$IMAGES/layers" "${@/%/.tar}"
    publish "$WORK/image.tar" "$archive" "$key"
  fi
  echo "$archive"
}
