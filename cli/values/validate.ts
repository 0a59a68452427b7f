import { checkValues } from "../../shared/config/parse.ts";
import { type Finding, inReadingOrder } from "./finding.ts";
import { withHint } from "./hints.ts";
import { parseLayers, placeOf, type TextFile } from "./layers.ts";
import { overlay, type Tree } from "./tree.ts";

/** The chart's other defaults are the schema's own. */
const CHART_DEFAULTS: Tree = { pools: {} };

export interface Validation {
  pools: string[];
  mistakes: Finding[];
}

export function validate(files: TextFile[]): Validation {
  const parsed = files.map(parseLayers);
  const unreadable = parsed.flatMap(({ mistakes }) => mistakes);
  if (unreadable.length > 0) return { pools: [], mistakes: unreadable };
  const layers = parsed.flatMap((each) => each.layers);
  const input = layers.map(({ data }) => data).reduce(overlay, CHART_DEFAULTS);
  const { values, mistakes = [] } = checkValues(input);
  const findings = mistakes.map((mistake) => ({
    ...placeOf(layers, mistake.path),
    path: mistake.path,
    message: withHint(mistake, input),
  }));
  const names = files.map(({ file }) => file);
  return { pools: Object.keys(values?.pools ?? {}), mistakes: inReadingOrder(findings, names) };
}
