import type { V1ConfigMap } from "@kubernetes/client-node";
import { describeMistake } from "../../../shared/config/parse.ts";
import type { Values } from "../../../shared/config/schema.ts";
import { paths } from "../../../shared/kube/paths.ts";
import { watchOne } from "../../../shared/kube/watch.ts";
import type { Ledger } from "../../state/ledger.ts";
import type { Term } from "../../term.ts";
import { CONFIG_KEY, readConfig } from "../../../shared/config/read.ts";

/** Delivers each good configuration. A bad one is reported, and the last good one stays, across restarts too. */
export function followConfig(term: Term, ledger: Ledger, onValues: (values: Values) => void): Promise<void> {
  const { release, names, problems } = term;
  let current: string | undefined;

  function use(text: string): string | undefined {
    if (text === current) return undefined;
    const { values, mistakes } = readConfig(text);
    if (mistakes) return mistakes.slice(0, 10).map(describeMistake).join("; ");
    current = text;
    ledger.keepConfig(text);
    term.log.info({ pools: Object.keys(values.pools).length }, "configuration loaded");
    onValues(values);
    return undefined;
  }

  return watchOne<V1ConfigMap>(term, paths.configMaps(release.namespace), names.config, (configMap) => {
    const mistakes = configMap ? use(configMap.data?.[CONFIG_KEY] ?? "") : `the ConfigMap ${names.config} is gone`;
    if (!mistakes) return problems.clear({ topic: "Config" });
    if (current === undefined && ledger.lastGoodConfig) use(ledger.lastGoodConfig);
    const outcome = current === undefined ? "no pool runs" : "the last good one stays";
    problems.raise({ topic: "Config" }, `the configuration is refused, so ${outcome}: ${mistakes}`);
  });
}
