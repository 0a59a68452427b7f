import type { RequestOptions } from "node:https";
// The library's index would load every API class and the exec, log and copy helpers as well.
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { messageOf } from "../../shared/runtime/errors.ts";
import { Kube } from "../../shared/kube/client.ts";
import { childController } from "../../shared/runtime/abort.ts";
import { SECOND } from "../../shared/runtime/time.ts";
import type { Flags } from "../flags.ts";

export interface Cluster {
  config: KubeConfig;
  kube: Kube;
  signal: AbortSignal;
}

const TOKEN_REFRESH = 30 * SECOND;

function loadConfig({ kubeconfig, context }: Flags): KubeConfig {
  const config = new KubeConfig();
  try {
    config.loadExecCredentialPluginPolicyFromKuberc();
    // As with kubectl, the first of several files names the current context.
    if (kubeconfig) config.loadFromFile(kubeconfig);
    else config.loadFromDefault(undefined, true);
  } catch (error) {
    // A YAML error goes on to quote the file, credentials included.
    throw new Error(`cannot read the kubeconfig: ${messageOf(error).split("\n")[0]}`);
  }
  if (context) config.setCurrentContext(context);
  return config;
}

async function authenticate(config: KubeConfig): Promise<RequestOptions> {
  const options: RequestOptions = {};
  await config.applyToHTTPSOptions(options).catch((cause: unknown) => {
    throw new Error(`cannot get credentials for the context ${config.getCurrentContext()}`, { cause });
  });
  return options;
}

function authorization({ auth, headers }: RequestOptions): string | undefined {
  return auth ? `Basic ${btoa(auth)}` : (headers as Record<string, string> | undefined)?.Authorization;
}

/** Reads the kubeconfig as kubectl does, and keeps a token that expires fresh. */
export async function connect(flags: Flags): Promise<Cluster> {
  const config = loadConfig(flags);
  const cluster = config.getCurrentCluster();
  if (!cluster) {
    const names = config.getContexts().map(({ name }) => name);
    const lack = config.getCurrentContext() ? `no context ${config.getCurrentContext()}` : "no current context";
    throw new Error(`the kubeconfig has ${lack}; give --context (it has ${names.join(", ") || "none"})`);
  }
  let options = await authenticate(config);
  // After a failure the old token stays, and the API server says when that has expired.
  const refresh = () =>
    void authenticate(config).then(
      (fresh) => (options = fresh),
      () => {},
    );
  setInterval(refresh, TOKEN_REFRESH).unref();
  const { ca, cert, key, servername, rejectUnauthorized = true } = options;
  const tls = { ca, cert, key, servername, rejectUnauthorized };
  const { signal } = childController();
  const access = { server: cluster.server, proxy: cluster.proxyUrl, tls, authorization: () => authorization(options) };
  return { config, kube: new Kube(access, signal), signal };
}
