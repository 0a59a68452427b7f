/** The FIFO, beside the script, to which each hook writes the name of its call. */
export const CALLS = "calls";
/** The line that a hook sends when the runner signals it. */
export const CANCEL = "cancel";

/**
 * The container hook. The runner starts it anew for every step, so it is a bash script that only relays, and the
 * supervisor does the work: bash starts in 2 ms, and Node in 25.
 *
 * A call has four FIFOs. `in` carries the runner's request, which is one line, and later perhaps a cancellation. Its end
 * of file tells the supervisor that the hook has gone. `out` and `err` carry the output, and `code` the exit code. The
 * hook opens all four before it sends the request, so nothing that the supervisor answers can be lost.
 */
export const HOOK_SCRIPT = `set +e
call=$$-$RANDOM
cd "\${0%/*}" && mkfifo -m 666 "$call".{in,out,err,code} || exit 1
echo "$call" >${CALLS}
exec 3>"$call.in" 4<"$call.out" 5<"$call.err" 6<"$call.code"
trap 'echo ${CANCEL} >&3' INT TERM
cat <&4 3>&- &
cat <&5 >&2 3>&- &
cat >&3
echo >&3
until wait; do :; done
read -r code <&6
exit "\${code:-1}"
`;
