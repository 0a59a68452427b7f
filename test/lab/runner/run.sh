#!/bin/bash
# Stands in for the official run.sh, with the same exit codes and the same handling of signals.
root=$(cd -P "$(dirname "$(readlink -f "$0")")" && pwd)

if [ -n "$RUNNER_UPDATE_CA_CERTS" ]; then
  echo "The runner stand-in has no CA store to refresh; it trusts NODE_EXTRA_CA_CERTS."
fi

if [ -n "$RUNNER_MANUALLY_TRAP_SIG" ]; then
  # Job control gives the helper a process group, which the listener, its steps and its hooks share.
  set -m
  trap 'kill -INT -- "-$helper"' INT TERM
fi

status=2
while [ "$status" = 2 ]; do
  cp -f "$root/run-helper.sh.template" "$root/run-helper.sh"
  if [ -n "$RUNNER_MANUALLY_TRAP_SIG" ]; then
    "$root/run-helper.sh" "$@" &
    helper=$!
    wait "$helper" # A trapped signal ends this wait with 128 + its number.
  else
    "$root/run-helper.sh" "$@"
  fi
  status=$?
  [ "$status" = 2 ] && echo "Restarting runner..."
done

echo "Exiting runner..."
if [ -n "$RUNNER_MANUALLY_TRAP_SIG" ]; then
  trap - INT TERM
  wait "$helper"
  exit "$status"
fi
[ "$status" = 7 ] && exit 7
exit 0
