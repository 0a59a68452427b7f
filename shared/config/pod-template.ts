import type { V1PodTemplateSpec } from "@kubernetes/client-node";
import * as z from "zod";
import { QUANTITY } from "../pods/quantity.ts";
import podFields from "./pod-fields.json" with { type: "json" };

const NOT_A_QUANTITY = "must be a quantity, such as 500m, 2 or 4Gi";

export const quantity = z
  .union([z.number().nonnegative(), z.string().regex(QUANTITY, NOT_A_QUANTITY)], NOT_A_QUANTITY)
  .meta({ id: "Quantity" });

const types: Record<string, Record<string, string>> = podFields;
const built = new Map<string, z.ZodType>([
  ["string", z.string()],
  ["number", z.number()],
  ["boolean", z.boolean()],
  ["IntOrString", z.union([z.number(), z.string()])],
  ["Quantity", quantity],
]);

/** A strict schema for a type of `pod-fields.json`, where `[]T` is a list, `{}T` a map, and `!` marks a required field. */
export function kubeType<T>(type: string): z.ZodType<T> {
  if (type.startsWith("[]")) return z.array(kubeType(type.slice(2))) as z.ZodType as z.ZodType<T>;
  if (type.startsWith("{}")) return z.record(z.string(), kubeType(type.slice(2))) as z.ZodType as z.ZodType<T>;
  if (!built.has(type)) {
    const fields = Object.entries(types[type] ?? {}).map(([name, of]) => [
      name,
      of.endsWith("!") ? kubeType(of.slice(0, -1)) : kubeType(of).optional(),
    ]);
    built.set(type, z.strictObject(Object.fromEntries(fields)).meta({ id: type }));
  }
  return built.get(type) as z.ZodType<T>;
}

/** The fields that a template may not set, each with what to do instead. */
export const OWNED_POD_FIELDS: Record<string, string> = {
  nodeName: "Berth picks the node; use nodeSelector or affinity",
  os: "use the pool's os",
  priority: "Berth's priority classes keep running jobs from preemption",
  priorityClassName: "Berth's priority classes keep running jobs from preemption",
  preemptionPolicy: "Berth's priority classes keep running jobs from preemption",
  restartPolicy: "a runner serves one job and is never restarted",
  resources: "pod-level resources forbid in-place resize; use runner.resources or workflow.resources",
  schedulingGates: "a berth must be bound as soon as it is placed",
  ephemeralContainers: "they cannot be set when a pod is made",
};

export const podTemplate: z.ZodType<V1PodTemplateSpec> = kubeType("PodTemplateSpec");
