function under(group: string, kind: string): (namespace: string, name?: string) => string {
  return (namespace, name) => `${group}/namespaces/${namespace}/${kind}${name ? `/${encodeURIComponent(name)}` : ""}`;
}

export const paths = {
  nodes: "/api/v1/nodes",
  allPods: "/api/v1/pods",
  storageClasses: "/apis/storage.k8s.io/v1/storageclasses",
  tokenReviews: "/apis/authentication.k8s.io/v1/tokenreviews",
  pods: under("/api/v1", "pods"),
  configMaps: under("/api/v1", "configmaps"),
  secrets: under("/api/v1", "secrets"),
  services: under("/api/v1", "services"),
  events: under("/api/v1", "events"),
  leases: under("/apis/coordination.k8s.io/v1", "leases"),
};
