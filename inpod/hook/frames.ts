/** Names the Unix socket on which the supervisor serves the hook. */
export const SOCKET_ENV = "BERTH_HOOK_SOCKET";

/** The two output kinds are their file descriptors. */
export const FRAME = { request: 0, stdout: 1, stderr: 2, exit: 3, cancel: 4 } as const;

const HEADER = 5;

export function header(kind: number, length: number): Buffer {
  const bytes = Buffer.allocUnsafe(HEADER);
  bytes.writeUInt32BE(length, bytes.writeUInt8(kind));
  return bytes;
}

/** Returns a function to feed chunks to. A payload is passed on in the pieces in which it comes, so nothing is copied. */
export function frameReader(onPiece: (kind: number, piece: Buffer, last: boolean) => void): (chunk: Buffer) => void {
  const head = Buffer.alloc(HEADER);
  let filled = 0;
  let left = 0;
  return (chunk) => {
    for (let at = 0; at < chunk.length; ) {
      if (filled < HEADER) {
        const copied = chunk.copy(head, filled, at);
        at += copied;
        filled += copied;
        if (filled < HEADER) return;
        left = head.readUInt32BE(1);
      }
      const piece = chunk.subarray(at, at + left);
      at += piece.length;
      left -= piece.length;
      if (left === 0) filled = 0;
      onPiece(head.readUInt8(0), piece, left === 0);
    }
  };
}
