// The container hook. The runner starts it anew for every step, so it only relays: the supervisor does the work.
import { readFileSync, writeSync } from "node:fs";
import { connect } from "node:net";
import { FRAME, frameReader, header, SOCKET_ENV } from "./frames.ts";

const read = frameReader((kind, piece) => {
  if (kind !== FRAME.exit) for (let at = 0; at < piece.length; ) at += writeSync(kind, piece, at);
  else if (piece.length > 0) process.exit(piece[0]);
});

const socket = connect({
  path: process.env[SOCKET_ENV] ?? "",
  onread: {
    buffer: Buffer.allocUnsafeSlow(256 * 1024),
    callback(length, buffer) {
      read((buffer as Buffer).subarray(0, length));
      return true;
    },
  },
});
socket.on("error", () => {});
socket.on("close", () => {
  writeSync(2, "::error::Berth: the supervisor went away, so the step's end is unknown and it has failed\n");
  process.exit(1);
});

const request = readFileSync(0);
socket.write(Buffer.concat([header(FRAME.request, request.length), request]));
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => socket.write(header(FRAME.cancel, 0)));
