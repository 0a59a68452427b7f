# Gives each node a cgroup, which the node then sees as the root of the tree.

is_cgroup_v2() { [[ $(stat -f -c %T /sys/fs/cgroup) == cgroup2fs ]]; }

# Prints "CONTROLLERS PATH" for each v1 hierarchy that is mounted. Controllers may share one, as in cpu,cpuacct.
v1_hierarchies() {
  local controllers path
  while IFS=: read -r _ controllers path; do
    if [[ $controllers && -d /sys/fs/cgroup/${controllers#name=} ]]; then echo "$controllers $path"; fi
  done </proc/self/cgroup
}

delegate_controllers() { # DIRECTORY
  local controller
  for controller in cpu cpuset memory pids io hugetlb; do
    if grep -qw "$controller" "$1/cgroup.controllers"; then
      echo "+$controller" >"$1/cgroup.subtree_control" ||
        die "cannot enable the $controller controller below $1, which must hold no processes if it is a container's"
    fi
  done
}

# Under v1 the node's cgroup is a child of the caller's, so pods stay inside the caller's limits. Under v2 a cgroup with
# processes cannot have such children, so it is a child of the root.
join_cgroups() { # NAME
  local controllers path directory
  if is_cgroup_v2; then
    delegate_controllers /sys/fs/cgroup
    mkdir -p "/sys/fs/cgroup/$1"
    echo 0 >"/sys/fs/cgroup/$1/cgroup.procs"
    return
  fi
  while read -r controllers path; do
    directory=/sys/fs/cgroup/${controllers#name=}${path%/}/$1
    mkdir -p "$directory"
    if [[ $controllers == *cpuset* ]]; then
      cat "$directory/../cpuset.cpus" >"$directory/cpuset.cpus"
      cat "$directory/../cpuset.mems" >"$directory/cpuset.mems"
    fi
    echo 0 >"$directory/cgroup.procs"
  done <<<"$(v1_hierarchies)"
}

# Runs in the node's namespaces, as their only process. Replaces /sys with the node's own view.
mount_sys() {
  local hierarchies='' controllers controller
  is_cgroup_v2 || hierarchies=$(v1_hierarchies)
  umount --recursive --lazy /sys
  mount -t sysfs sysfs /sys
  if [[ ! $hierarchies ]]; then
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    mkdir -p /sys/fs/cgroup/init
    echo 0 >/sys/fs/cgroup/init/cgroup.procs
    delegate_controllers /sys/fs/cgroup
    return
  fi
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while read -r controllers _; do
    mkdir "/sys/fs/cgroup/${controllers#name=}"
    mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "/sys/fs/cgroup/${controllers#name=}"
    if [[ $controllers == *,* ]]; then
      for controller in ${controllers//,/ }; do ln -s "$controllers" "/sys/fs/cgroup/$controller"; done
    fi
  done <<<"$hierarchies"
}

# Searches by name, since whoever takes a lab down may be in another cgroup than whoever brought it up. A cgroup can go
# only once it is empty, so this also waits for the end of the node's processes.
remove_cgroups() { # PATTERN
  local directory
  while read -r directory; do
    await "the processes in $directory to end" remove_cgroup "$directory"
  done < <(find /sys/fs/cgroup -type d -name "$1" -prune 2>/dev/null)
}

remove_cgroup() {
  [[ -d $1 ]] || return 0
  # Under v1 a frozen process outlives SIGKILL, and runc freezes a container while it updates it.
  find "$1" -name freezer.state -exec sh -c 'for state; do echo THAWED >"$state"; done' sh {} +
  find "$1" -depth -type d -delete
}
