# Writes images straight into the storage of the lab's registries. Layers are hard links, so nothing is copied.

descriptor() { # MEDIA_TYPE FILE DIGEST
  echo "{\"mediaType\": \"application/vnd.oci.image.$1\", \"size\": $(stat -c %s "$2"), \"digest\": \"sha256:$3\"}"
}

store_blob() { # STORAGE FILE DIGEST LINK_FOLDER
  local blob=$1/blobs/sha256/${3:0:2}/$3
  mkdir -p "$blob" "$4"
  [[ -e $blob/data ]] || ln "$2" "$blob/data"
  echo -n "sha256:$3" >"$4/link"
}

# Serves the image whose configuration is in $WORK/config.json.
serve_image() { # HOST NAME:TAG LAYER...
  local storage=$IMAGES/registries/$1/docker/registry/v2 repository name file id layers='' config
  repository=$storage/repositories/${2%:*}
  for name in "${@:3}"; do
    file=$IMAGES/layers/$name.tar id=$(<"$IMAGES/layers/$name.tar.digest")
    store_blob "$storage" "$file" "$id" "$repository/_layers/sha256/$id"
    layers+=",$(descriptor layer.v1.tar "$file" "$id")"
  done
  id=$(digest <"$WORK/config.json")
  store_blob "$storage" "$WORK/config.json" "$id" "$repository/_layers/sha256/$id"
  config=$(descriptor config.v1+json "$WORK/config.json" "$id")
  echo "{\"schemaVersion\": 2, \"mediaType\": \"application/vnd.oci.image.manifest.v1+json\", \"config\": $config,
    \"layers\": [${layers#,}]}" >"$WORK/served.json"
  id=$(digest <"$WORK/served.json")
  store_blob "$storage" "$WORK/served.json" "$id" "$repository/_manifests/revisions/sha256/$id"
  store_blob "$storage" "$WORK/served.json" "$id" "$repository/_manifests/tags/${2#*:}/current"
  # The storage now shares these two files, so the next image must not write into them.
  rm "$WORK/config.json" "$WORK/served.json"
}
