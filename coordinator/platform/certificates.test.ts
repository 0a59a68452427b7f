import { X509Certificate } from "node:crypto";
import { expect, test } from "vitest";
import { DAY } from "../../shared/runtime/time.ts";
import { type Pki, renew } from "./certificates.ts";

test("over five years, the certificate in use is always valid under the bundle that peers had a round earlier", async () => {
  const start = Date.UTC(2030, 0);
  let pki: Pki = await renew({ authorities: [], leaves: {} }, ["a.test"], start);
  const issuers = new Set<string>();
  for (let now = start; now < start + 5 * 365 * DAY; now += 5 * DAY) {
    const trusted = pki.authorities.map(({ cert }) => new X509Certificate(cert));
    pki = await renew(pki, ["a.test"], now);
    const leaf = new X509Certificate(pki.leaves["a.test"].cert);
    const signer = trusted.find((authority) => leaf.verify(authority.publicKey));
    expect(leaf.checkHost("a.test")).toBe("a.test");
    expect(Math.min(leaf.validToDate.getTime(), signer?.validToDate.getTime() ?? 0)).toBeGreaterThan(now + 30 * DAY);
    issuers.add(leaf.issuer);
  }
  expect([issuers.size, pki.authorities.length]).toEqual([5, 2]);
});
