import { isEmpty, isTree, type Path, type Tree } from "../values/tree.ts";
import { redact } from "./credentials.ts";
import type { Source } from "./source.ts";

const unlessEmpty = <T>(value: T): T | undefined => (isEmpty(value) ? undefined : value);

function takeUrl(source: Source, path: Path, instead: string): unknown {
  const url = source.take(...path);
  if (typeof url !== "string") return url;
  const bare = url.replace(/(?<=:\/\/).*@/, "");
  if (bare !== url) source.note(path, `its credentials are left out: ${instead}`);
  return bare;
}

function takeSecretName(source: Source, fresh: string): unknown {
  const path = ["githubConfigSecret"];
  const given = source.take(...path);
  const inVault = !isEmpty(source.take("keyVault"));
  const create = `kubectl -n NAMESPACE create secret generic ${fresh}`;
  if (inVault) {
    source.note(
      ["keyVault"],
      `not carried over: Berth reads only Secrets; sync the vault's entry into ${fresh}, as with External Secrets, under github_token or the three github_app_ keys`,
    );
    return fresh;
  }
  if (isEmpty(given)) source.note(path, `is not set, so make the Secret: ${create} --from-file=github_token=FILE`);
  else if (typeof given === "string" && redact(given) === given) {
    source.note(path, `Berth reads the Secret from its own release's namespace: copy ${given} there`);
    return given;
  } else {
    const isApp = isTree(given) && Object.keys(given).some((key) => key.startsWith("github_app") && given[key]);
    const keys = isApp
      ? "--from-literal=github_app_id=ID --from-literal=github_app_installation_id=ID --from-file=github_app_private_key=FILE"
      : "--from-file=github_token=FILE";
    source.note(path, `an inline credential is not carried over; make the Secret: ${create} ${keys}`);
  }
  return fresh;
}

function takeProxy(source: Source): Tree | undefined {
  const server = (scheme: string) => {
    const url = takeUrl(
      source,
      ["proxy", scheme, "url"],
      "name a Secret with username and password as credentialSecretRef",
    );
    const path = ["proxy", scheme, "credentialSecretRef"];
    const credentialSecretRef = source.take(...path);
    if (credentialSecretRef) source.note(path, "copy this Secret to the namespace of Berth's release");
    return unlessEmpty({ url, credentialSecretRef });
  };
  return unlessEmpty({ http: server("http"), https: server("https"), noProxy: source.take("proxy", "noProxy") });
}

function takeTls(source: Source): Tree | undefined {
  const path = ["githubServerTLS", "certificateFrom", "configMapKeyRef"];
  const configMapKeyRef = { name: source.take(...path, "name"), key: source.take(...path, "key") };
  if (configMapKeyRef.name) source.note(path, "copy this ConfigMap to the namespace of Berth's release");
  const runnerMountPath = source.take("githubServerTLS", "runnerMountPath");
  return unlessEmpty({ certificateFrom: { configMapKeyRef }, runnerMountPath });
}

/** How a scale set reaches GitHub. `freshSecret` names the Secret that replaces an inline credential. */
export function importConnection(source: Source, freshSecret: string) {
  const url = takeUrl(source, ["githubConfigUrl"], "they belong in the Secret");
  return {
    github: { url, secretName: takeSecretName(source, freshSecret) },
    overrides: { runnerGroup: source.take("runnerGroup"), proxy: takeProxy(source), githubServerTLS: takeTls(source) },
  };
}
