// The containers of Berth's own that give a workflow pod's services the ports and names that Docker would.
import { posix } from "node:path";
import type { V1Container, V1Pod, V1PodDNSConfig, V1PodSpec, V1Volume } from "@kubernetes/client-node";
import { CONTAINER } from "../../shared/pods/labels.ts";
import type { DnsSettings, PortMapping } from "../../shared/protocol/pod-messages.ts";
import { FILE, FIND_NODE, literal, programsOf } from "../../shared/protocol/supervision.ts";
import type { BerthFacts } from "./berth-facts.ts";

const RESOLVER = "names";
const PROGRAMS_VOLUME = "berth";

/** Holds the programs of the containers below. */
export function programsVolume({ runner }: BerthFacts): V1Volume {
  return { name: PROGRAMS_VOLUME, configMap: { name: programsOf(runner) } };
}

/** Runs one of Berth's programs on the Node of the runner's image, which the node already has. */
function programContainer({ runner, work, nodeMemory, plan }: BerthFacts, name: string, file: string): V1Container {
  const runnerContainer = runner.spec?.containers.find((container) => container.name === CONTAINER.runner);
  const { image, imagePullPolicy, securityContext } = runnerContainer ?? {};
  return {
    name,
    image,
    imagePullPolicy,
    securityContext,
    command: ["/bin/sh", "-c", `${FIND_NODE}; exec "$node" "$@"`, posix.dirname(work), `/berth/${file}`].map(literal),
    resources: { limits: { memory: nodeMemory, ...plan.job.resources?.limits } },
    volumeMounts: [{ name: PROGRAMS_VOLUME, mountPath: "/berth", readOnly: true }],
  };
}

/** Lets the job container reach a service on a mapped port that differs from the one it listens on. */
export function forwarderOf(facts: BerthFacts, ports: PortMapping[]): V1Container | undefined {
  const isListenedOn = ({ host, protocol }: PortMapping) =>
    ports.some((other) => other.container === host && other.protocol === protocol);
  const mappings = ports.filter((mapping) => mapping.host && !isListenedOn(mapping));
  if (mappings.length === 0) return undefined;
  return { ...programContainer(facts, "ports", FILE.forwarder), args: [literal(JSON.stringify(mappings))] };
}

export interface Resolver {
  /** A sidecar, which must come before the pod's other init containers. */
  container: V1Container;
  spec: Pick<V1PodSpec, "dnsPolicy" | "dnsConfig">;
}

function dnsConfigOf({ nameserver, searches, options }: DnsSettings): V1PodDNSConfig {
  const parsed = options.map((option) => {
    const [name, value] = option.split(":");
    return { name, value };
  });
  return { nameservers: [nameserver], searches, options: parsed };
}

/**
 * Makes any name without a dot resolve to the services, for a job whose services' names are not all known. A pod cannot
 * put a name server in front of the cluster's, so it gets all its DNS settings spelt out: those of the runner's pod,
 * under those of the pool's template.
 */
export function resolverOf(facts: BerthFacts, runnerDns: DnsSettings): Resolver | undefined {
  const { hostNetwork, dnsPolicy, dnsConfig } = facts.plan.spec;
  // Port 53 would be the node's.
  if (hostNetwork) return undefined;
  const layers = [dnsPolicy === "None" ? {} : dnsConfigOf(runnerDns), dnsConfig ?? {}];
  const [upstream = ""] = layers.flatMap(({ nameservers = [] }) => nameservers);
  const searches = [...new Set(layers.flatMap((layer) => layer.searches ?? []))];
  const options = new Map(layers.flatMap((layer) => layer.options ?? []).map((option) => [option.name, option]));
  return {
    container: {
      ...programContainer(facts, RESOLVER, FILE.resolver),
      restartPolicy: "Always",
      args: ["$(POD_IP)", upstream],
      env: [{ name: "POD_IP", valueFrom: { fieldRef: { fieldPath: "status.podIP" } } }],
      startupProbe: { tcpSocket: { port: 53 }, periodSeconds: 1, failureThreshold: 120 },
    },
    spec: { dnsPolicy: "None", dnsConfig: { nameservers: ["127.0.0.1"], searches, options: [...options.values()] } },
  };
}

/** The DNS settings with which a container step's pod uses the workflow pod's resolver, if that has one. */
export function dnsThrough({ spec, status }: V1Pod): Resolver["spec"] | undefined {
  if (!status?.podIP || !spec?.initContainers?.some(({ name }) => name === RESOLVER)) return undefined;
  return { dnsPolicy: "None", dnsConfig: { ...spec.dnsConfig, nameservers: [status.podIP] } };
}
