# A node as seen from outside: its files, its start and end, and its images.

check_node_prerequisites() {
  local path
  ((EUID == 0)) || die "real nodes need root; 'up 0' gives a control plane without them"
  need kubelet kube-proxy coredns runc containerd ctr ip iptables busybox unshare nsenter "$CNI_BIN/ptp" \
    "$REGISTRY_PROGRAM"
  for path in "$LAB" "$ROOT"; do
    case $path/ in /run/* | /var/lib/* | /var/log/*) die "nodes could not see $path: they have their own /run, /var/lib and /var/log" ;; esac
  done
  PAUSE_ARCHIVE=$("$ROOT/test/lab/images/build" busybox:1)
}

create_node() {
  local directory=$LAB/$1
  mkdir -p "$directory"/{var-lib,var-log,cni,loaded}
  ln -s "$PAUSE_ARCHIVE" "$directory/pause.tar"
  kubeconfig "$1" "/O=system:nodes/CN=system:node:$1" >"$directory/kubelet.conf"
  echo "nameserver $GATEWAY" >"$directory/resolv.conf"
  cat >"$directory/cni/10-lab.conflist" <<CONF
{"cniVersion": "1.0.0", "name": "lab", "plugins": [{"type": "ptp", "ipam": {"type": "host-local",
  "dataDir": "/run/cni-addresses", "subnet": "$(pod_subnet "$1")", "routes": [{"dst": "0.0.0.0/0"}]}}]}
CONF
  # Without CAP_SYS_RESOURCE nothing may lower its OOM score: hence restrict_oom_score_adj and both oomScoreAdj below.
  cat >"$directory/containerd.toml" <<CONF
version = 2
[plugins."io.containerd.internal.v1.opt"]
path = "$directory/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "lab.test/busybox:1"
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "$CNI_BIN"
conf_dir = "$directory/cni"
[plugins."io.containerd.grpc.v1.cri".registry.mirrors]
"lab.test" = {endpoint = ["http://lab.test"]}
"private.lab.test" = {endpoint = ["http://private.lab.test"]}
CONF
  # The machine's disk and memory are not the node's, so their pressure evicts nothing; and an image that was collected
  # could not be pulled again. syncFrequency bounds how long a changed ConfigMap takes to reach a pod.
  cat >"$directory/kubelet.json" <<CONF
{"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
 "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock", "cgroupDriver": "cgroupfs", "oomScoreAdj": 0,
 "authentication": {"x509": {"clientCAFile": "$LAB/pki/ca.crt"}}, "volumePluginDir": "$directory/flex",
 "clusterDNS": ["$GATEWAY"], "clusterDomain": "cluster.local", "resolvConf": "$directory/resolv.conf",
 "maxPods": $NODE_PODS, "failSwapOn": false, "evictionHard": {"memory.available": "0%"},
 "imageGCHighThresholdPercent": 100, "syncFrequency": "5s",
 "nodeStatusUpdateFrequency": "2s", "nodeLeaseDurationSeconds": 8}
CONF
  # Zero leaves a conntrack setting alone: one is machine-wide, and the others do not exist until its module is loaded.
  cat >"$directory/proxy.json" <<CONF
{"apiVersion": "kubeproxy.config.k8s.io/v1alpha1", "kind": "KubeProxyConfiguration", "oomScoreAdj": 0,
 "clientConnection": {"kubeconfig": "$KUBECONFIG"}, "clusterCIDR": "10.78.0.0/16",
 "conntrack": {"maxPerCore": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"}}
CONF
}

# A node is a PID namespace, so the end of its first process ends everything on it, mounts and network included.
start_node() {
  if is_running "$1"; then return; fi
  remove_cgroups "$LAB_ID-$1"
  cat /proc/sys/kernel/random/uuid >"$LAB/$1/boot-id"
  spawn_isolated "$1" unshare --pid --fork --kill-child --mount-proc --uts --ipc "$SELF" _node-init "$1"
  plug_in "$1"
}

stop_node() {
  # The link goes first: a node that vanishes closes no connections.
  unplug "$1"
  end "$1"
  remove_cgroups "$LAB_ID-$1"
}

# The boot id tells this start's status from one left by the last. Without its taints the node takes pods.
node_is_ready() {
  local status='{.status.nodeInfo.bootID} {.status.conditions[?(@.type=="Ready")].status} {.spec.taints[*].key}'
  status=$(kube get node "$1" -o "jsonpath=$status")
  [[ $status == "$(<"$LAB/$1/boot-id") True "* && ! $status =~ node.kubernetes.io/(not-ready|unreachable) ]]
}

await_node() { await_daemon "$1" node_is_ready "$1"; }

load_images() {
  local archive n pid loaders=() failed=0
  for archive; do [[ -f $archive ]] || die "there is no archive $archive"; done
  for n in $(seq "$NODES"); do
    if pid=$(pid_of "n$n"); then
      load_on_node "n$n" "$pid" "$@" &
      loaders+=($!)
    else
      echo "cluster: n$n is stopped, and gets no images" >&2
    fi
  done
  for pid in "${loaders[@]}"; do wait "$pid" || failed=1; done
  return "$failed"
}

# Skips an archive that has not changed since this node last took one of that name.
load_on_node() { # NODE PID ARCHIVE...
  local node=$1 socket=/proc/$2/root/run/containerd/containerd.sock archive version stamp
  for archive in "${@:3}"; do
    version=$(stat -L -c '%i %s %y' "$archive") stamp=$LAB/$node/loaded/${archive##*/}
    [[ $(cat "$stamp" 2>/dev/null) != "$version" ]] || continue
    ctr --address "$socket" --namespace k8s.io images import "$archive" >/dev/null
    echo "$version" >"$stamp"
  done
}
