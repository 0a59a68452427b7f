# What the lab's images hold. Each layer_NAME fills the current directory, mostly with this machine's own programs.
EXTERNALS=$ROOT/.toolchain/externals
DOCKER=$ROOT/.toolchain/docker/usr
BUSYBOX=$(type -P busybox) && DASH=$(type -P dash) && [[ -x $EXTERNALS/node24/bin/node ]] ||
  die "busybox, dash or a Node binary is missing: run test/lab/toolchain as root"
TAIL=$(type -P tail)
BASH_PROGRAM=$(readlink -f "$BASH")
GLIBC_PROGRAMS=("$DASH" "$BASH_PROGRAM" "$EXTERNALS"/node{20,24}/bin/node)

libraries_of() { ldd "$@" | grep -o '\s/\S*' | tr -d ' \t' | sort -u; }

copy_libraries_of() {
  local library
  for library in $(libraries_of "$@"); do install -D "$library" ".$library"; done
}

script() { install -D -m 755 /dev/stdin "$1"; }

accounts() { # NAME:ID...
  local account
  mkdir -p etc
  echo root:x:0:0:root:/root:/bin/sh >etc/passwd
  echo root:x:0: >etc/group
  for account in nobody:65534 "$@"; do
    echo "${account%:*}:x:${account#*:}:${account#*:}::/home/${account%:*}:/bin/sh" >>etc/passwd
    echo "${account%:*}:x:${account#*:}:" >>etc/group
  done
}

layer_busybox() {
  local applet
  mkdir -p bin root usr/local/bin var
  mkdir -m 1777 tmp var/tmp
  ln -s ../bin usr/bin
  ln -s ../run var/run
  mkdir run
  cp "$BUSYBOX" bin/busybox
  for applet in $("$BUSYBOX" --list); do [[ $applet == busybox ]] || ln -s busybox "bin/$applet"; done
  accounts
}

layer_glibc() {
  install -D "$DASH" bin/dash
  install "$BASH_PROGRAM" bin/bash
  ln -s dash bin/sh
  copy_libraries_of "${GLIBC_PROGRAMS[@]}"
  mkdir etc
  echo 'hosts: files dns' >etc/nsswitch.conf
  printf 'ID=debian\nPRETTY_NAME="Lab stand-in for Debian"\n' >etc/os-release
}

layer_node() {
  install -D "$EXTERNALS/node24/bin/node" usr/local/bin/node
  accounts node:1000
  install -d -o 1000 -g 1000 home/node
}

own_as_runner() {
  chown -R 1001:123 home/runner
  chmod 777 home/runner
}

layer_externals() {
  local version
  for version in node20 node24; do install -D {"$EXTERNALS",home/runner/externals}/$version/bin/node; done
  own_as_runner
}

runner_home() { # FOLDER
  accounts runner:1001
  echo docker:x:123:runner >>etc/group
  printf 'ID=ubuntu\nID_LIKE=debian\nVERSION_ID="24.04"\nPRETTY_NAME="Lab stand-in for Ubuntu"\n' >etc/os-release
  mkdir home
  cp -a "$1/." home/runner
  own_as_runner
}

layer_runner() { runner_home "$WORK/runner-files"; }

# The runner opens OpenSSL and ICU at run time, so ldd does not list them.
layer_given_runner() {
  local library opened
  opened=$(ldconfig -p | grep -oP 'x86-64.* => \K/.*/lib(ssl|crypto|icuuc|icui18n|z)\.so\.\d+$')
  [[ $opened == *libicuuc* && $opened == *libssl* ]] || die "the runner needs this machine's OpenSSL and ICU: install libssl and libicu"
  for library in $opened; do install -D "$library" ".$library"; done
  copy_libraries_of $opened "$LAB_RUNNER"/bin/{Runner.Listener,lib{coreclr,clrjit,hostfxr,System.Native}.so}
  runner_home "$LAB_RUNNER"
}

layer_alpine() {
  mkdir etc
  printf 'ID=alpine\nVERSION_ID=3.22.0\nPRETTY_NAME="Lab stand-in for Alpine"\n' >etc/os-release
  echo 3.22.0 >etc/alpine-release
}

layer_tiny() {
  install -D "$DASH" bin/sh
  install -D "$TAIL" usr/bin/tail
  copy_libraries_of "$DASH" "$TAIL"
}

layer_web() {
  script usr/local/bin/serve <<'SCRIPT'
#!/bin/sh
trap exit TERM
mkdir -p /tmp/www
echo "${MESSAGE:-hello}" >/tmp/www/index.html
sleep "${DELAY:-0}" &
wait $!
echo "listening on ${PORT:-80}"
httpd -f -p "${PORT:-80}" -h /tmp/www &
wait $!
SCRIPT
}

layer_echo() {
  script usr/local/bin/echo-arguments <<'SCRIPT'
#!/bin/sh
for argument; do printf 'arg:[%s]\n' "$argument"; done
SCRIPT
}

programs() { # PATH...
  local program
  for program; do
    install -D "$program" "usr/local/bin/${program##*/}"
    copy_libraries_of "$program"
  done
}

layer_tools() {
  local helpers
  helpers=$(git --exec-path)
  programs $(type -P git tar gzip)
  install -D "$helpers/git-remote-http" ".$helpers/git-remote-http"
  copy_libraries_of "$helpers/git-remote-http"
  ln -s git-remote-http ".$helpers/git-remote-https"
  ln -s /usr/local/bin/git ".$helpers/git"
  cp "$helpers"/git-{submodule,sh-setup,sh-i18n,sh-i18n--envsubst} ".$helpers"
  mkdir -p usr/share/git-core/templates
  install -D -m 644 {,.}/etc/ssl/certs/ca-certificates.crt
}

layer_shellless() { install "$BUSYBOX" busybox; }
layer_pulled() { echo pulled >pulled; }
layer_secret() { echo secret >secret; }

layer_docker() { programs "$DOCKER/bin/docker"; }

layer_dockerd() {
  programs "$DOCKER/sbin/dockerd" $(PATH=/usr/sbin:/usr/bin:$PATH type -P containerd containerd-shim-runc-v2 runc)
  programs "$(readlink -f "$(type -P iptables)")"
  ln -s "$(basename "$(readlink -f "$(type -P iptables)")")" usr/local/bin/iptables
  cp -a --parents /usr/lib/*/xtables .
  script usr/local/bin/dockerd-entrypoint.sh <<'SCRIPT'
#!/bin/sh
sleep "${DELAY:-0}"
exec "$@" --insecure-registry=10.77.0.0/24
SCRIPT
}
