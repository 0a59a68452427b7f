# Starts, finds and ends the lab's processes. Each has a file in $LAB/processes that holds its identity.

need() {
  local program
  for program; do command -v "$program" >/dev/null || die "$program is missing: run test/lab/toolchain"; done
}

await() { # WHAT COMMAND...
  local what=$1 deadline=$((SECONDS + ${LAB_TIMEOUT:-90}))
  shift
  until "$@" &>/dev/null; do
    ((SECONDS < deadline)) || die "timed out waiting for $what"
    sleep 0.1
  done
}

# Prints "PID START_TIME BOOT_ID", which no later process with the same id shares. Fails for one that has ended.
identity() {
  local stat fields
  { read -r stat <"/proc/$1/stat"; } 2>/dev/null || return 1
  read -ra fields <<<"${stat##*) }"
  # A zombie still holds its ports and files until its other threads have ended.
  [[ ${fields[0]} != Z || ${fields[17]} -gt 1 ]] && echo "$1 ${fields[19]} $(</proc/sys/kernel/random/boot_id)"
}

is_alive() { [[ $1 && $(identity "${1%% *}") == "$1" ]]; }
is_gone() { ! is_alive "$1"; }
recorded() { cat "$LAB/processes/$1" 2>/dev/null || true; }
is_running() { is_alive "$(recorded "$1")"; }
record() { identity $$ >"$LAB/processes/$1"; }

pid_of() {
  local process
  process=$(recorded "$1")
  is_alive "$process" && echo "${process%% *}"
}

# Starts a daemon in a session of its own, with none of the caller's environment (a proxy, say).
spawn() { # NAME COMMAND...
  rm -f "$LAB/processes/$1"
  env -i --chdir=/ PATH="$PATH" LAB="$LAB" ${LAB_TIMEOUT:+"LAB_TIMEOUT=$LAB_TIMEOUT"} \
    setsid --fork "$SELF" _spawned "$@" </dev/null >>"$LAB/logs/$1.log" 2>&1
  await "$1 to start" test -s "$LAB/processes/$1"
}

# The daemon records itself and then looks for `ending`; `down` does the reverse. So neither misses the other.
become() {
  record "$1"
  shift
  [[ -e $LAB/ending ]] || exec "$@"
}

# Fails at once, rather than at the deadline, when the daemon that is awaited has ended.
await_daemon() { # NAME COMMAND...
  local name=$1
  shift
  await "$name" succeeds_or_ended "$name" "$@"
  is_running "$name" || die "$name has ended: see $LAB/logs"
}
succeeds_or_ended() { "${@:2}" || ! is_running "$1"; }

end() {
  local process
  process=$(recorded "$1")
  if is_alive "$process" && [[ ${process%% *} != "$$" ]]; then
    kill -KILL "${process%% *}" 2>/dev/null || true
    await "$1 to end" is_gone "$process"
  fi
}

end_all() {
  local file
  for file in "$LAB"/processes/*; do end "${file##*/}"; done
}
