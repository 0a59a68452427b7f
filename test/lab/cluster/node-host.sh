# The first process of a node. It runs in the node's own namespaces, so no mount made here shows on the machine.

# Shows the node's programs another content for a file of the kernel's. Pods mount their own /proc and /sys.
pretend() { # PATH, with the content on stdin
  local copy=/run/pretend/${1//\//.}
  mkdir -p /run/pretend
  cat >"$copy"
  mount --bind "$copy" "$1"
}

# The kubelet counts the CPUs that sysfs lists, under the NUMA nodes if there are any. These have no topology,
# or it would write their numbers to a cpuset, which the kernel would refuse.
pretend_cpus() {
  local cpus=/sys/devices/system/cpu cpu
  if [[ -d /sys/devices/system/node ]]; then mount -t tmpfs tmpfs /sys/devices/system/node; fi
  mount -t tmpfs tmpfs "$cpus"
  echo "0-$(($1 - 1))" | tee "$cpus"/{online,present} >"$cpus/possible"
  for ((cpu = 0; cpu < $1; cpu++)); do mkdir "$cpus/cpu$cpu"; done
}

pretend_memory() {
  local kibibytes
  kibibytes=$(numfmt --from=iec-i --to-unit=1024 "$1")
  sed -E "s/^(MemTotal|MemFree|MemAvailable):.*/\1: $kibibytes kB/" /proc/meminfo | pretend /proc/meminfo
}

mount_node_files() { # DIRECTORY
  local setting resolver
  mount_sys
  resolver=$(readlink -m /etc/resolv.conf)
  mount -t tmpfs tmpfs /run
  mount --bind "$1/var-lib" /var/lib
  mount --bind "$1/var-log" /var/log
  if [[ $resolver == /run/* ]]; then install -D /dev/null "$resolver"; fi
  if [[ -e $resolver ]]; then mount --bind "$1/resolv.conf" "$resolver"; fi
  # The kubelet would write these machine-wide settings, unless they have the values that it wants.
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    pretend "/proc/sys/${setting%=*}" <<<"${setting#*=}"
  done
  pretend /proc/sys/kernel/random/boot_id <"$1/boot-id"
  if [[ $NODE_CPU ]]; then pretend_cpus "$NODE_CPU"; fi
  if [[ $NODE_MEMORY ]]; then pretend_memory "$NODE_MEMORY"; fi
  mount --make-rshared /
}

run_node_host() {
  local directory=$LAB/$1 logs=$LAB/logs/$1
  echo "$1" >/proc/sys/kernel/hostname
  mount_node_files "$directory"
  configure_link "$1"
  containerd --config "$directory/containerd.toml" &>>"$logs-containerd.log" &
  await containerd test -S /run/containerd/containerd.sock
  await "the pause image" ctr --namespace k8s.io images import "$directory/pause.tar"
  kubelet --config "$directory/kubelet.json" --kubeconfig "$directory/kubelet.conf" --node-ip "$(node_address "$1")" \
    --feature-gates "$FEATURE_GATES" &>>"$logs-kubelet.log" &
  kube-proxy --config "$directory/proxy.json" &>>"$logs-proxy.log" &
  # A node that has lost one of the three ends, rather than limp on.
  wait -n
}
