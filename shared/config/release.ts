/** One installation of the chart. */
export interface Release {
  name: string;
  namespace: string;
  jobNamespace: string;
}

export const PORT = { link: 8443, health: 8080, status: 8081 } as const;

export const hostAndPort = (host: string, port: number | string): string =>
  `${host.includes(":") ? `[${host}]` : host}:${port}`;

/** The names that the chart and the programs agree on. */
export function namesOf({ name, namespace }: Pick<Release, "name" | "namespace">) {
  const clusterWide = `${namespace}-${name}`;
  return {
    config: `${name}-config`,
    /** A ConfigMap in each of the two namespaces. It owns every object that is made at run time, and upgrades keep it. */
    anchor: `${name}-anchor`,
    ledger: `${name}-ledger`,
    lease: `${name}-coordinator`,
    authoritySecret: `${name}-authority`,
    agentSecret: `${name}-agent-tls`,
    trust: `${name}-trust`,
    agentService: `${name}-agent`,
    coordinatorService: `${name}-coordinator`,
    agentAccount: `${name}-agent`,
    jobAccount: `${name}-job`,
    coordinatorHost: `${name}-coordinator.${namespace}.svc`,
    agentHost: `${name}-agent.${namespace}.svc`,
    coordinatorAudience: "berth.dev/coordinator",
    agentAudience: "berth.dev/agent",
    berthClass: `${clusterWide}-berth`,
    usherClass: `${clusterWide}-usher`,
    scoutClass: `${clusterWide}-scout`,
  };
}
