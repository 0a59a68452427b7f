import type { V1ConfigMap } from "@kubernetes/client-node";
import { describeMistake } from "../../../shared/config/parse.ts";
import { CONFIG_KEY, readConfig } from "../../../shared/config/read.ts";
import { namesOf, type Release } from "../../../shared/config/release.ts";
import type { Values } from "../../../shared/config/schema.ts";
import { paths } from "../../../shared/kube/paths.ts";
import { type Context, watchOne } from "../../../shared/kube/watch.ts";
import type { Ledger } from "../../state/ledger.ts";
import type { ProblemSink } from "../../state/problems.ts";

interface Parts extends Context {
  release: Release;
  ledger: Pick<Ledger, "lastGoodValues" | "recordGoodValues">;
  problems: ProblemSink;
  wake: () => void;
}

/**
 * Follows the values' ConfigMap, and resolves with a function that gives the latest good values. Values that are bad or
 * missing are reported, and the last good ones stay, across restarts too.
 */
export async function followValues(parts: Parts): Promise<() => Values | undefined> {
  const { release, ledger, problems, log, wake } = parts;
  const name = namesOf(release).config;
  let current: { text: string; values: Values } | undefined;

  /** Returns the mistakes, if there are any. */
  function tryToUse(text: string): string | undefined {
    if (text === current?.text) return undefined;
    const { values, mistakes } = readConfig(text);
    if (mistakes) return mistakes.slice(0, 10).map(describeMistake).join("; ");
    current = { text, values };
    ledger.recordGoodValues(text);
    log.info({ pools: Object.keys(values.pools).length }, "configuration loaded");
    log.level = values.logLevel;
    wake();
    return undefined;
  }

  await watchOne<V1ConfigMap>(parts, paths.configMaps(release.namespace), name, (configMap) => {
    const mistakes = configMap ? tryToUse(configMap.data?.[CONFIG_KEY] ?? "") : `the ConfigMap ${name} is gone`;
    if (!mistakes) return problems.clear({ topic: "Config" });
    if (!current && ledger.lastGoodValues) tryToUse(ledger.lastGoodValues);
    const effect = current ? "the last good one stays" : "no pool runs";
    problems.raise({ topic: "Config" }, `the configuration is refused, so ${effect}: ${mistakes}`);
  });
  return () => current?.values;
}
