import type { V1TokenReview } from "@kubernetes/client-node";
import type { Kube } from "./client.ts";
import { paths } from "./paths.ts";

/** Whom a projected service account token was made for. */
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
  const [pod, podUid, node] = ["pod-name", "pod-uid", "node-name"].map(
    (claim) => status.user?.extra?.[`authentication.kubernetes.io/${claim}`]?.[0],
  );
  return namespace && account && pod && podUid && node ? { namespace, account, pod, podUid, node } : undefined;
}
