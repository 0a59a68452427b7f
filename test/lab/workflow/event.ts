// The event that a submitted workflow runs for.
import { z } from "zod";
import type { Definition, Workflow } from "./read.ts";

export interface Event {
  name: string;
  /** With their declared types, as the `inputs` context has them. */
  inputs: Record<string, unknown>;
}

/** `on` may be one name, a list or a map. */
function triggersOf({ root: { on = "push" } }: Workflow): Definition {
  return typeof on === "string" || Array.isArray(on) ? Object.fromEntries([on].flat().map((name) => [name, null])) : on;
}

function readInput({ type, options, required, default: preset }: Definition, given: string | undefined): unknown {
  const text = given ?? String(preset ?? "");
  if (type === "boolean") return z.stringbool("must be true or false").parse(text || "false");
  if (type === "choice")
    return z
      .enum<string[]>(options.map(String), `must be one of ${options.join(", ")}`)
      .parse(text || String(options[0]));
  if (text === "")
    return z
      .string()
      .min(required ? 1 : 0, "is required")
      .parse(text);
  return type === "number" ? z.coerce.number("must be a number").parse(text) : text;
}

/** A manual run if the workflow allows one, and else a push. Filters such as `branches` are not applied. */
export function eventFor(workflow: Workflow, given: Record<string, string>): Event {
  const triggers = triggersOf(workflow);
  const declared: Record<string, Definition> = triggers.workflow_dispatch?.inputs ?? {};
  const locate = (name: string) => workflow.locate("on", "workflow_dispatch", "inputs", name);
  const unknown = Object.keys(given).find((name) => !Object.hasOwn(declared, name));
  if (unknown) throw new Error(`${locate(unknown)}: workflow_dispatch has no input ${unknown}`);
  const inputs = Object.entries(declared).map(([name, input]) => {
    try {
      return [name, readInput(input, given[name])];
    } catch (error) {
      if (!(error instanceof z.ZodError)) throw error;
      throw new Error(`${locate(name)}: the input ${name} ${error.issues[0]?.message}; pass --input ${name}=VALUE`);
    }
  });
  return { name: "workflow_dispatch" in triggers ? "workflow_dispatch" : "push", inputs: Object.fromEntries(inputs) };
}
