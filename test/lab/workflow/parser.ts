// GitHub's own check of a workflow file.
import { registerHooks } from "node:module";
import { FeatureFlags } from "@actions/expressions";

// The parser imports its schema without `with { type: "json" }`, which Node demands. A static import would load it
// before the hook is in place.
const hook = registerHooks({
  load: (url, context, next) =>
    next(url, url.endsWith(".json") ? { ...context, importAttributes: { type: "json" } } : context),
});
const { convertWorkflowTemplate, NoOperationTraceWriter, parseWorkflow } = await import("@actions/workflow-parser");
const { TemplateContext, TemplateValidationErrors } = await import(
  "@actions/workflow-parser/templates/template-context"
);
const { getWorkflowSchema } = await import("@actions/workflow-parser/workflows/workflow-schema");
hook.deregister();

/** In the lab, submitting is the trigger. */
const NO_TRIGGER = "Required property is missing: on";

/** How a YAML error ends. */
const EXCERPT = / at line \d+, column \d+:\n.*/s;

export interface Fault {
  line: number;
  message: string;
}

/** Faults of YAML, of the schema, of expressions and of `needs`. */
export async function findFaults(content: string): Promise<Fault[]> {
  const featureFlags = new FeatureFlags({ allowBackgroundSteps: true });
  const context = new TemplateContext(
    new TemplateValidationErrors(),
    getWorkflowSchema(),
    new NoOperationTraceWriter(),
  );
  context.state.featureFlags = featureFlags;
  const { value } = parseWorkflow({ name: "workflow", content }, context);
  const faults = context.errors.getErrors().filter(({ rawMessage }) => rawMessage !== NO_TRIGGER);
  context.errors.clear();
  context.errors.add(faults);
  if (value) await convertWorkflowTemplate(context, value, undefined, { featureFlags });
  return context.errors
    .getErrors()
    .map(({ range, rawMessage }) => ({ line: range?.start.line ?? 1, message: rawMessage.replace(EXCERPT, "") }));
}
