import type { V1Container, V1EnvVar } from "@kubernetes/client-node";
import { CONTAINER } from "../../shared/pods/labels.ts";
import { isEmpty, type Path, removeAt, type Tree, valueAt } from "../values/tree.ts";
import type { ConfigMaps } from "./config-maps.ts";
import { importHookTemplate } from "./hook-template.ts";
import { exceedsBaseline, namespacedObjects } from "./references.ts";
import type { Source } from "./source.ts";
import { readTemplate, type Template, tidy } from "./template.ts";
import { CLAIM, importWorkspace } from "./workspace.ts";

const SPEC = ["template", "spec"];
const HOOKS = "ACTIONS_RUNNER_CONTAINER_HOOKS";
const HOOK_TEMPLATE = "ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE";
const REQUIRE_CONTAINER = "ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER";
/** The variables that only ARC's hook reads. */
const HOOK_SETTING =
  /^ACTIONS_RUNNER_(CONTAINER_HOOKS|POD_NAME|KUBERNETES_NAMESPACE|PREPARE_JOB_TIMEOUT_SECONDS|CLAIM_NAME|USE_KUBE_SCHEDULER|IMAGE|HEARTBEAT_\w+)$/;

/** An absolute path to `run.sh` or `run.cmd`. The group is its folder. */
const START_SCRIPT = /^((?:\/|[A-Za-z]:\\)\S*)[/\\]run\.(?:sh|cmd)$/;

const MODES: Record<string, string> = { dind: "dind", kubernetes: "kubernetes", "kubernetes-novolume": "kubernetes" };

/** The runner's pod while it is converted. `at` is the path of its container in the source. */
interface Draft {
  source: Source;
  template: Template;
  runner: V1Container;
  at: Path;
}

function modeOf({ source, runner }: Draft): unknown {
  const path = ["containerMode", "type"];
  const type = source.take(...path);
  if (type === undefined) {
    const hook = runner.env?.find(({ name }) => name === HOOKS)?.value;
    return hook && /\/k8s(-novolume)?\//.test(hook) ? "kubernetes" : undefined;
  }
  if (type === "kubernetes-novolume") {
    source.note(path, "became mode: kubernetes, with a claim for each job; for no claim, set workspace.type: node");
  }
  const mode = typeof type === "string" ? valueAt(MODES, [type]) : undefined;
  if (!mode) source.refuse(path, `must be one of ${Object.keys(MODES).join(", ")}, or be left out`);
  return mode;
}

/** Takes the hook's variables out, and returns the one that names its template. */
function takeHookSettings({ source, runner, at }: Draft, inUse: boolean): { path: Path; file: string } | undefined {
  let found: { path: Path; file: string } | undefined;
  const kept: V1EnvVar[] = [];
  for (const [index, variable] of (runner.env ?? []).entries()) {
    const { name, value = "" } = variable;
    const path = [...at, "env", index];
    if (name === HOOK_TEMPLATE && inUse) found = { path, file: value };
    else if (name === HOOK_TEMPLATE) source.note(path, `${name} is left out: only kubernetes mode reads it`);
    else if (inUse && HOOK_SETTING.test(name)) source.note(path, `${name} is not needed: Berth brings its own hook`);
    else kept.push(variable);
  }
  runner.env &&= kept;
  return found;
}

function convertDind({ source, template: { spec } }: Draft, mode: unknown): void {
  for (const list of ["containers", "initContainers"] as const) {
    const index = spec[list]?.findIndex(({ name }) => name === CONTAINER.dind) ?? -1;
    if (index < 0) continue;
    const path = [...SPEC, list, index];
    if (mode !== "dind") source.note(path, "kept as written; mode: dind could replace this hand-made Docker daemon");
    else {
      spec[list]?.splice(index, 1);
      source.note(path, "left out, as ARC drops it too; set the daemon's image, args and resources under dind");
    }
  }
}

function convertServiceAccount({ source, template: { spec } }: Draft, mode: unknown): void {
  if (!spec.serviceAccountName || spec.automountServiceAccountToken !== undefined) return;
  // ARC's pods had the account's token mounted, and Berth mounts it only if the template asks.
  if (mode !== "kubernetes") spec.automountServiceAccountToken = true;
  else {
    source.note(
      [...SPEC, "serviceAccountName"],
      "kept without its API token, which Berth's hook does not need; automountServiceAccountToken: true brings it back",
    );
  }
}

/** The folder of the runner's start script, where it is not the usual one. */
function homeOf({ source, runner, at }: Draft): string | undefined {
  if (runner.image && !runner.command) {
    source.note(at, "has no command: Berth starts the run script in runner.home, not the image's entrypoint");
  }
  const words = [...(runner.command ?? []), ...(runner.args ?? [])];
  const home = words.map((word) => START_SCRIPT.exec(word)?.[1]).find(Boolean);
  return home === "/home/runner" ? undefined : home;
}

function takeSelector({ spec }: Template, key: string): string | undefined {
  const value = spec.nodeSelector?.[key];
  delete spec.nodeSelector?.[key];
  return value;
}

/** The keys of a pool that `containerMode`, `template` and the hook template decide. */
export function importPods(source: Source, configMaps: ConfigMaps, envSecret: string) {
  const given = source.take("template");
  const declaredOs = valueAt(given, ["spec", "os", "name"]);
  removeAt(given, ["spec", "os"]);
  const template = readTemplate(source, ["template"], given, envSecret);
  const { spec } = template;
  if (!spec.containers.some(({ name }) => name === CONTAINER.runner)) spec.containers.push({ name: CONTAINER.runner });
  const index = spec.containers.findIndex(({ name }) => name === CONTAINER.runner);
  const runner = spec.containers[index] as V1Container;
  const draft = { source, template, runner, at: [...SPEC, "containers", index] };

  const mode = modeOf(draft);
  const hasHook = mode === "kubernetes";
  const hookTemplate = takeHookSettings(draft, hasHook);
  const workspace = hasHook ? importWorkspace(source, spec, runner) : undefined;
  source.leave(CLAIM, "left out, as ARC ignores it too: only kubernetes mode reads it");
  const workflow = hookTemplate && importHookTemplate(source, configMaps, { ...hookTemplate, spec, runner, envSecret });
  // By default ARC refuses jobs without `container:`. That is kept, since somebody may rely on it as a policy.
  if (hasHook && !runner.env?.some(({ name }) => name === REQUIRE_CONTAINER)) {
    runner.env = [...(runner.env ?? []), { name: REQUIRE_CONTAINER, value: "true" }];
  }
  convertDind(draft, mode);
  convertServiceAccount(draft, mode);

  const specs = [spec, ...(workflow ? [workflow.template.spec] : [])];
  const needed = new Set(specs.flatMap(namespacedObjects));
  if (needed.size > 0) {
    source.note(["template"], `jobs run in the namespace <release>-jobs: create ${[...needed].join(", ")} there`);
  }
  const { image, resources } = runner;
  if (isEmpty(hasHook ? workflow?.resources : resources)) {
    const key = hasHook ? "workflow" : "runner";
    source.note(["template"], `jobs have no size, so they get Berth's default requests; set ${key}.resources`);
  }
  const home = homeOf(draft);
  delete runner.image;
  delete runner.resources;
  const os = takeSelector(template, "kubernetes.io/os") ?? declaredOs;
  const arch = takeSelector(template, "kubernetes.io/arch");
  if (!os && /windows/i.test(JSON.stringify([image, spec.nodeSelector, spec.affinity, spec.tolerations]))) {
    source.note(
      ["template"],
      "nothing selects kubernetes.io/os, so this is a Linux pool; if it is not, set os: windows",
    );
  }
  const unlessEmpty = (part: Tree) => (Object.values(part).some(Boolean) ? part : undefined);
  return {
    privileged: specs.some(exceedsBaseline),
    kind: { mode, os: os === "linux" ? undefined : os, arch },
    pods: {
      runner: unlessEmpty({
        image,
        home,
        resources: isEmpty(resources) ? undefined : resources,
        template: tidy(template),
      }),
      workflow: workflow && unlessEmpty({ resources: workflow.resources, template: tidy(workflow.template) }),
      workspace,
    },
  };
}
