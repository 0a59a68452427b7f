export const CANCEL_LANE = "cancel";
/** Steps can overlap; one more waits for a free lane. */
export const STEP_LANES = ["1", "2", "3", "4", "5", "6", "7", "8", "9", "10"];
export const MARKER_ENV = "BERTH_STEP";

/**
 * The job container's main process, in POSIX sh with built-ins only. `$1` is the control folder.
 *
 * Each lane reads orders from one FIFO and answers on another, whose end of file says that the lane has died. The lanes
 * form one foreground pipeline: steps started with `&` would ignore SIGINT for good, and only a PID 1 that waits reaps
 * orphans. No process groups can be made, so a step's processes are those with its marker in their environment, and
 * their descendants. SIGTERM does nothing: the dispatcher ends when the supervisor closes the lanes.
 */
export const DISPATCHER = `berth_dir=$1
trap : TERM

berth_libc=glibc
[ -e /etc/alpine-release ] && berth_libc=musl
for berth_file in /lib/ld-musl-*; do [ -e "$berth_file" ] && berth_libc=musl; done
for berth_file in /lib64/ld-linux-* /lib/ld-linux-*; do
  [ -e "$berth_file" ] && [ ! -e /etc/alpine-release ] && berth_libc=glibc
done

berth_run() {
  ( . "$berth_dir/$1.sh" ) </dev/null >"$berth_dir/$2.out" 2>"$berth_dir/$2.err" 3>&- 4<&-
  berth_code=$? berth_kills=0
  for berth_file in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
    [ -r "$berth_file" ] && while read -r berth_key berth_value; do
      [ "$berth_key" = oom_kill ] && berth_kills=$berth_value
    done <"$berth_file"
  done
  echo "$berth_code $berth_kills" >&3
}

berth_gather() {
  berth_more=
  for berth_proc in /proc/[0-9]*; do
    berth_pid=\${berth_proc#/proc/}
    case "$berth_pids " in *" $berth_pid "*) continue ;; esac
    berth_found= berth_line=
    read -r berth_line <"$berth_proc/stat"
    set -- "$1" \${berth_line##*) }
    case "$berth_pids " in *" $3 "*) berth_found=1 ;; esac
    [ -z "$berth_found" ] && while IFS= read -r berth_line || [ -n "$berth_line" ]; do
      case $berth_line in *"${MARKER_ENV}=$1"*) berth_found=1; break ;; esac
      berth_line=
    done <"$berth_proc/environ"
    [ -n "$berth_found" ] && berth_pids="$berth_pids $berth_pid" berth_more=1
  done
  [ -n "$berth_more" ]
}

berth_cancel() {
  [ "$1" = "$berth_last" ] || berth_pids=
  berth_last=$1
  while berth_gather "$1"; do [ "$2" = KILL ] && kill -s STOP $berth_pids; done
  [ -n "$berth_pids" ] && kill -s "$2" $berth_pids
  echo done >&3
} 2>/dev/null

berth_lane() {
  trap 'berth_again=1' TERM INT HUP
  exec 3>"$berth_dir/$2.reply" 4<"$berth_dir/$2.order"
  echo "$berth_libc" >&3
  while berth_again=; read -r berth_step berth_with <&4 || [ -n "$berth_again" ]; do
    [ -n "$berth_step" ] && "berth_$1" "$berth_step" "$berth_with"
  done
}

${STEP_LANES.map((lane) => `berth_lane run ${lane}`).join(" | ")} | berth_lane cancel ${CANCEL_LANE}
exit 0
`;
