import type { DnsSettings } from "../../shared/protocol/pod-messages.ts";

/** Reads the `/etc/resolv.conf` that the kubelet wrote. Without a name server there is nothing to pass on. */
export function parseResolvConf(text: string): DnsSettings | undefined {
  const lines = text.split("\n").map((line) => line.trim().split(/\s+/));
  const valuesOf = (keyword: string) => lines.flatMap(([first, ...values]) => (first === keyword ? values : []));
  const [nameserver] = valuesOf("nameserver");
  return nameserver ? { nameserver, searches: valuesOf("search"), options: valuesOf("options") } : undefined;
}
