# The lab's image registries: Debian's docker-registry, read-only, over what test/lab/images/build has made.
# lab.test is open to all. private.lab.test needs the user lab with the password lab-password.
PRIVATE_REGISTRY=10.77.0.2
REGISTRY_PROGRAM=$ROOT/.toolchain/registry/usr/bin/docker-registry
REGISTRY_LOGIN='lab:$2b$04$berthlabberthlabbertheAys3E8IYmJRLPLGZZDfyYftlXkIgtnG'

start_registry() { # HOST ADDRESS [MORE CONFIGURATION]
  cat >"$LAB/$1.yml" <<CONF
version: 0.1
log: {level: warn}
http: {addr: "$2:80", secret: lab}
storage:
  filesystem: {rootdirectory: "$ROOT/.toolchain/images/registries/$1"}
  maintenance: {readonly: {enabled: true}, uploadpurging: {enabled: false}}
${3:-}
CONF
  spawn_on_network "$1" "$REGISTRY_PROGRAM" serve "$LAB/$1.yml"
}

start_registries() {
  echo "$REGISTRY_LOGIN" >"$LAB/htpasswd"
  on_network ip address add "$PRIVATE_REGISTRY/24" dev br0
  start_registry lab.test "$GATEWAY"
  start_registry private.lab.test "$PRIVATE_REGISTRY" "auth: {htpasswd: {realm: lab, path: \"$LAB/htpasswd\"}}"
}

await_registries() {
  await_daemon lab.test on_network busybox wget -qO- "http://$GATEWAY/"
  await_daemon private.lab.test on_network busybox wget -qO- "http://$PRIVATE_REGISTRY/"
}
