import type { V1Container, V1EnvVar } from "@kubernetes/client-node";
import type { Path } from "../values/tree.ts";
import type { Source } from "./source.ts";

/** GitHub's tokens, private keys, and the user and password of a URL. */
const CREDENTIAL =
  /\b(?:gh[pousr]|github_pat)_\w{16,}|-----BEGIN [A-Z ]*PRIVATE KEY-----[^]*?(?:-----END [A-Z ]*-----|$)|(?<=:\/\/)(?!git@)[^\s/@$]+(?=@)/g;
const SECRET_NAME =
  /(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|(^|_)(PAT|PASS|AUTH)|(API|ACCESS|PRIVATE|SECRET)_?KEY)$/i;
/** Values that are no credential, whatever the name: a path, a boolean, or a reference to another variable. */
const HARMLESS = /^(\/[\w./-]+|true|false|\$\(\w+\))$/;

export const REDACTED = "REDACTED";

export const redact = (text: string): string => text.replaceAll(CREDENTIAL, REDACTED);

const isSecret = ({ name, value }: V1EnvVar) =>
  value && (redact(value) !== value || (SECRET_NAME.test(name) && !HARMLESS.test(value)));

/** Makes each variable that spells out a credential read it from `secret`. */
export function moveCredentialsToSecret(source: Source, path: Path, container: V1Container, secret: string): void {
  for (const [index, variable] of (container.env ?? []).entries()) {
    if (!isSecret(variable)) continue;
    delete variable.value;
    variable.valueFrom = { secretKeyRef: { name: secret, key: variable.name } };
    source.note(
      [...path, "env", index],
      `${variable.name} looks like a credential, so it is now read from a Secret: put it under that key in ${secret}, in the job namespace`,
    );
  }
}
