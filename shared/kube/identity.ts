import type { V1TokenReview } from "@kubernetes/client-node";
import type { Kube } from "./client.ts";
import { paths } from "./paths.ts";

/** The service account, pod and node that a projected token was issued for. */
export interface Identity {
  namespace: string;
  account: string;
  pod: string;
  podUid: string;
  node: string;
}

export async function reviewToken(kube: Kube, token: string, audience: string): Promise<Identity | undefined> {
  const { status } = await kube.create<V1TokenReview>(paths.tokenReviews, { spec: { token, audiences: [audience] } });
  if (!status?.authenticated || !status.audiences?.includes(audience)) return undefined;
  const [, namespace, account] = /^system:serviceaccount:([^:]+):([^:]+)$/.exec(status.user?.username ?? "") ?? [];
  const extra = (key: string) => status.user?.extra?.[`authentication.kubernetes.io/${key}`]?.[0];
  const pod = extra("pod-name");
  const podUid = extra("pod-uid");
  const node = extra("node-name");
  return namespace && account && pod && podUid && node ? { namespace, account, pod, podUid, node } : undefined;
}
