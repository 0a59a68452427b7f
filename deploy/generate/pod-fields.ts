import * as models from "@kubernetes/client-node";
import { OWNED_POD_FIELDS } from "../../shared/config/pod-template.ts";

interface Model {
  getAttributeTypeMap(): { baseName: string; type: string }[];
}

const PRIMITIVES = new Set(["string", "number", "boolean", "IntOrString", "Quantity"]);
/** The official models type these as strings, but YAML users write numbers too. */
const QUANTITIES = new Set(["requests", "limits", "overhead", "sizeLimit", "divisor"]);
/** The types whose `name` is required, since entries of a template are merged by it. */
const NAMED = new Set(["Container", "Volume", "EnvVar", "VolumeMount"]);

/** The fields of a pod template, from the official client's models, in the notation of `kubeType`. */
export function podFields(): Record<string, Record<string, string>> {
  const types: Record<string, Record<string, string>> = { ObjectMeta: { labels: "{}string", annotations: "{}string" } };

  function visit(declared: string, field: string): string {
    const [, list, map] = /^Array<(.+)>$|^\{ \[key: string\]: (.+); \}$/.exec(declared) ?? [];
    if (list) return `[]${visit(list, field)}`;
    if (map) return `{}${visit(map, field)}`;
    if (declared === "string" && QUANTITIES.has(field)) return "Quantity";
    if (PRIMITIVES.has(declared)) return declared;
    const name = declared.replace(/^V1/, "");
    if (types[name]) return name;
    const fields: Record<string, string> = {};
    types[name] = fields;
    const model = (models as unknown as Record<string, Model>)[declared];
    for (const { baseName, type } of model?.getAttributeTypeMap() ?? []) {
      if (name === "PodSpec" && baseName in OWNED_POD_FIELDS) continue;
      fields[baseName] = visit(type, baseName) + (baseName === "name" && NAMED.has(name) ? "!" : "");
    }
    return name;
  }

  visit("V1PodTemplateSpec", "");
  return types;
}
