# The network of a lab with nodes: a bridge in the control plane's namespace, and a link from it to each node.
# Namespaces have no names. Processes hold them, so they need no mount and vanish with the lab.
GATEWAY=10.77.0.1

node_address() { echo "10.77.0.1${1#n}"; }
pod_subnet() { echo "10.78.${1#n}.0/24"; }

free_ports() { # COUNT
  node -e '
    const listen = () => new Promise((done) => { const s = net.createServer().listen(0, "127.0.0.1", () => done(s)); });
    Promise.all(Array.from({ length: Number(process.argv[1]) }, listen)).then((servers) => {
      console.log(servers.map((server) => server.address().port).join(" "));
      for (const server of servers) server.close();
    });' "$1"
}

# Prints the path of a daemon's network namespace. Until the daemon has made one, that would be the caller's own.
namespace_of() {
  local pid
  pid=$(pid_of "$1") && [[ -e $LAB/$1.isolated ]] && echo "/proc/$pid/ns/net"
}

# Starts a daemon in a new network namespace.
spawn_isolated() { # NAME COMMAND...
  local name=$1
  shift
  rm -f "$LAB/$name.isolated"
  spawn "$name" unshare --net sh -c 'touch "$0" && exec "$@"' "$LAB/$name.isolated" "$@"
  await_daemon "$name" namespace_of "$name"
}

# Sets ENTER to the words that run a command on the control plane's network.
find_network() {
  local namespace
  ENTER=()
  ((NODES)) || return 0
  namespace=$(namespace_of network) || die "the lab in $LAB has died: bring it up again"
  ENTER=(nsenter "--net=$namespace")
}

exec_on_network() {
  find_network
  if ((NODES)); then unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY; fi
  exec "${ENTER[@]}" "$@"
}
on_network() { (exec_on_network "$@"); }
spawn_on_network() { find_network && spawn "$1" "${ENTER[@]}" "${@:2}"; }

start_network() {
  spawn_isolated network sleep infinity
  # A bridge would take the lowest address of its links, and so change it as nodes come and go.
  on_network sh -ec "
    ip link set lo up
    ip link add br0 address 02:77:00:00:00:01 type bridge
    ip address add $GATEWAY/24 dev br0
    ip link set br0 up
    cd /proc/sys/net/ipv4
    echo 1 >ip_forward; echo 0 >conf/all/send_redirects; echo 0 >conf/br0/send_redirects; echo 0 >icmp_ratemask"
}

plug_in() { # NODE
  local pid
  pid=$(pid_of "$1")
  unplug "$1"
  on_network sh -ec "
    ip link add $1 type veth peer name eth0 address 02:77:00:00:00:1${1#n} netns $pid
    ip link set $1 master br0 up
    ip route replace $(pod_subnet "$1") via $(node_address "$1")"
}

unplug() { on_network ip link delete "$1" 2>/dev/null || true; }

# Runs on the node.
configure_link() { # NODE
  await "the link of $1" ip link show eth0
  ip link set lo up
  ip address add "$(node_address "$1")/24" dev eth0
  ip link set eth0 up
  ip route add default via "$GATEWAY"
  echo 1 >/proc/sys/net/ipv4/ip_forward
}

# What `run` started would keep the network alive. The callers of this very command are spared.
end_network_guests() {
  local namespace process spared=' ' pid=$$
  namespace=$(namespace_of network) || return 0
  while ((pid > 1)); do
    spared+="$pid "
    pid=$(sed -n 's/^PPid:\s*//p' "/proc/$pid/status" 2>/dev/null) || break
  done
  spared+="$(pid_of network) "
  for process in /proc/[0-9]*; do
    if [[ $process/ns/net -ef $namespace && $spared != *" ${process#/proc/} "* ]]; then
      kill -KILL "${process#/proc/}" 2>/dev/null || true
    fi
  done
}
