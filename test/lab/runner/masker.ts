// Hides secrets in logs as the real runner does: wherever the text occurs, whatever it is part of.
import type { JobMessage } from "./protocol.ts";

/** A secret is also hidden in these spellings. */
const ENCODINGS: ((secret: string) => string)[] = [
  (secret) => secret,
  (secret) => JSON.stringify(secret).slice(1, -1),
  (secret) => secret.replaceAll('"', '\\"'),
  (secret) => secret.replaceAll("'", "''"),
  (secret) => Buffer.from(secret).toString("base64"),
  (secret) => encodeURIComponent(secret),
];

export class Masker {
  readonly #secrets = new Set<string>();

  /** Each line of the value is a secret by itself, even a lone brace. */
  add(value: string): void {
    for (const part of [value, ...value.split(/[\r\n]/)]) {
      const secret = part.trim();
      if (secret) for (const encode of ENCODINGS) this.#secrets.add(encode(secret));
    }
  }

  addSecretsOf({ variables, resources }: JobMessage): void {
    for (const { value, isSecret } of Object.values(variables)) if (isSecret) this.add(value);
    this.add(resources.endpoints[0].authorization.parameters.AccessToken);
  }

  finds(text: string): boolean {
    return [...this.#secrets].some((secret) => text.includes(secret));
  }

  /** Secrets that overlap or touch become one `***`. */
  mask(text: string): string {
    const spans: { start: number; end: number }[] = [];
    for (const secret of this.#secrets) {
      for (let start = text.indexOf(secret); start >= 0; start = text.indexOf(secret, start + 1)) {
        spans.push({ start, end: start + secret.length });
      }
    }
    let masked = "";
    let hiddenUntil = -1;
    for (const { start, end } of spans.sort((a, b) => a.start - b.start)) {
      if (start > hiddenUntil) masked += `${text.slice(Math.max(hiddenUntil, 0), start)}***`;
      hiddenUntil = Math.max(hiddenUntil, end);
    }
    return masked + text.slice(Math.max(hiddenUntil, 0));
  }
}
