// The RSA key in every JIT config. The real runner signs its token requests with it, so it must be a true key.
import { generateKeyPair } from "node:crypto";
import { promisify } from "node:util";
import type { Env } from "../runner/protocol.ts";

const KEY_BYTES = 256;

/** .NET refuses a number that is shorter than its field. */
function padded(base64url: string | undefined, length: number): string {
  const bytes = Buffer.from(base64url ?? "", "base64url");
  return Buffer.concat([Buffer.alloc(length - bytes.length), bytes]).toString("base64");
}

async function generate(): Promise<Env> {
  const { privateKey } = await promisify(generateKeyPair)("rsa", { modulusLength: KEY_BYTES * 8 });
  const key = privateKey.export({ format: "jwk" });
  const half = KEY_BYTES / 2;
  return {
    d: padded(key.d, KEY_BYTES),
    dp: padded(key.dp, half),
    dq: padded(key.dq, half),
    exponent: padded(key.e, 3),
    inverseQ: padded(key.qi, half),
    modulus: padded(key.n, KEY_BYTES),
    p: padded(key.p, half),
    q: padded(key.q, half),
  };
}

let generated: Promise<Env> | undefined;

/** One key for the whole process, as the runner's `.credentials_rsaparams` holds it. */
export const runnerKey = (): Promise<Env> => (generated ??= generate());
