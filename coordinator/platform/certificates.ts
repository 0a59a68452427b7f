import "reflect-metadata";
import { createPrivateKey, KeyObject } from "node:crypto";
import * as x509 from "@peculiar/x509";
import type { KeyPair } from "../../shared/link/server.ts";
import { DAY, HOUR } from "../../shared/runtime/time.ts";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const AUTHORITY_LIFE = 730 * DAY;
/** A new authority is in the trust bundle for this long before it signs, so that every peer has it by then. */
const AUTHORITY_NOTICE = DAY;
const LEAF_LIFE = 90 * DAY;
const CLOCK_SKEW = HOUR;

export interface Pki {
  /** Oldest first. */
  authorities: KeyPair[];
  /** By host name. */
  leaves: Record<string, KeyPair>;
}

const parse = ({ cert }: KeyPair) => new x509.X509Certificate(cert);
const age = (pair: KeyPair, now: number) => now - parse(pair).notBefore.getTime() - CLOCK_SKEW;

async function issue(
  subject: string,
  life: number,
  now: number,
  extensions: x509.Extension[],
  by?: KeyPair,
): Promise<KeyPair> {
  const keys = await crypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  const certificate = await x509.X509CertificateGenerator.create({
    subject,
    issuer: by ? parse(by).subject : subject,
    notBefore: new Date(now - CLOCK_SKEW),
    notAfter: new Date(now + life),
    signingAlgorithm: ALGORITHM,
    publicKey: keys.publicKey,
    signingKey: by ? createPrivateKey(by.key).toCryptoKey(ALGORITHM, false, ["sign"]) : keys.privateKey,
    extensions,
  });
  const key = KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" }).toString();
  return { key, cert: `${certificate.toString("pem")}\n` };
}

function newAuthority(now: number): Promise<KeyPair> {
  return issue(`CN=berth-${crypto.randomUUID()}`, AUTHORITY_LIFE, now, [
    new x509.BasicConstraintsExtension(true, 0, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
  ]);
}

function newLeaf(host: string, now: number, signer: KeyPair): Promise<KeyPair> {
  const extensions = [
    new x509.SubjectAlternativeNameExtension([{ type: "dns", value: host }]),
    new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
  ];
  return issue("CN=berth", LEAF_LIFE, now, extensions, signer);
}

/**
 * Keeps the certificates that are still good, and replaces the rest. A new authority is added halfway through the last.
 */
export async function renew(pki: Pki, hosts: string[], now: number): Promise<Pki> {
  const authorities = pki.authorities.filter((pair) => age(pair, now) < AUTHORITY_LIFE);
  if (!authorities.some((pair) => age(pair, now) < AUTHORITY_LIFE / 2)) authorities.push(await newAuthority(now));
  const signer = authorities.findLast((pair) => age(pair, now) >= AUTHORITY_NOTICE) ?? (authorities[0] as KeyPair);
  const leaves: Pki["leaves"] = {};
  for (const host of hosts) {
    const leaf = pki.leaves[host];
    const good = leaf && age(leaf, now) < LEAF_LIFE / 3 && parse(leaf).issuer === parse(signer).subject;
    leaves[host] = good ? leaf : await newLeaf(host, now, signer);
  }
  return { authorities, leaves };
}

export const trustBundle = ({ authorities }: Pki): string => authorities.map(({ cert }) => cert).join("");
