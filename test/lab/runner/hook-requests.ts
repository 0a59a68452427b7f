// The `args` of the container hook's commands, field for field as the real runner sends them.
import { inJobContainer, inStepContainer, type Layout, mapValues } from "./layout.ts";
import type { Env } from "./protocol.ts";

/** A job's container or service, with its expressions evaluated. */
export interface Container {
  image: string;
  env?: Env;
  ports?: string[];
  volumes?: string[];
  options?: string;
  credentials?: { username: string; password: string };
  entrypoint?: string;
  command?: string;
}

const DOCKER_SOCKET = "/var/run/docker.sock";

function mount(source: string | null, target: string, readOnly = false, userProvidedValue: string | null = null) {
  return { userProvidedValue, sourceVolumePath: source, targetVolumePath: target, readOnly };
}

function userMount(volume: string) {
  const [first = "", second = "", third = "", ...more] = volume.split(":");
  const parts = more.length > 0 ? 1 : volume.split(":").length;
  if (parts === 3) return mount(first, second, third.toLowerCase() === "ro", volume);
  if (parts === 1) return mount(null, volume, false, volume);
  return second.toLowerCase() === "ro" ? mount(null, first, true, volume) : mount(first, second, false, volume);
}

/** Not an argv: quotes stay in the pieces. */
const cutAtSpaces = (line: string) => line.split(" ").map((piece) => piece.trim());

function proxyVariables(runnerEnv: NodeJS.ProcessEnv): Env {
  const variables: Env = {};
  for (const name of ["http_proxy", "https_proxy", "no_proxy"]) {
    const value = runnerEnv[name] || runnerEnv[name.toUpperCase()];
    if (value) variables[name.toUpperCase()] = variables[name] = value;
  }
  return variables;
}

function registryHost(image: string): string {
  const [first = "", ...rest] = image.split("/");
  return rest.length > 1 || (rest.length === 1 && /[:.]/.test(first)) ? first : "";
}

function container(spec: Container, runnerEnv: NodeJS.ProcessEnv) {
  const image = spec.image.replace(/^docker:\/\//i, "");
  return {
    image: image as string | null,
    dockerfile: null as string | null,
    entryPointArgs: cutAtSpaces(spec.command ?? "").filter(Boolean),
    entryPoint: spec.entrypoint ?? null,
    workingDirectory: null as string | null,
    createOptions: spec.options ?? null,
    registry: spec.credentials?.username ? { ...spec.credentials, serverUrl: registryHost(image) } : null,
    environmentVariables: { ...proxyVariables(runnerEnv), ...spec.env },
    portMappings: [...new Set(spec.ports)],
    systemMountVolumes: [] as ReturnType<typeof mount>[],
    userMountVolumes: (spec.volumes ?? []).map(userMount),
  };
}

/** Services are sent without their names. */
export function prepareJobArgs(
  paths: Layout,
  job: Container | undefined,
  services: Container[],
  runnerEnv: NodeJS.ProcessEnv,
) {
  const translate = inJobContainer(paths);
  const { work, externals, temp, actions, tools, home, workflow } = paths;
  const mounts = [DOCKER_SOCKET, work, externals, temp, actions, tools, home, workflow];
  return {
    container: job
      ? {
          ...container({ ...job, env: { ...job.env, HOME: translate(home) } }, runnerEnv),
          workingDirectory: translate(paths.workspace),
          systemMountVolumes: mounts.map((source) => mount(source, translate(source), source === externals)),
        }
      : null,
    services: services.map((service) => container(service, runnerEnv)),
  };
}

/** Paths are the runner's, except those inside `commandLine`. */
export interface ScriptStep {
  entryPoint: string;
  commandLine: string;
  env?: Env;
  /** Oldest first. */
  addedPaths?: string[];
  workingDirectory?: string;
}

export function scriptStepArgs(paths: Layout, step: ScriptStep) {
  const translate = inJobContainer(paths);
  return {
    entryPointArgs: cutAtSpaces(step.commandLine),
    entryPoint: translate(step.entryPoint),
    environmentVariables: mapValues(step.env, translate),
    prependPath: (step.addedPaths ?? []).toReversed(),
    workingDirectory: translate(step.workingDirectory ?? paths.workspace),
  };
}

export interface ContainerStep {
  /** Not sent if there is a `dockerfile`. */
  image: string;
  dockerfile?: string;
  entryPoint?: string;
  commandLine?: string;
  env?: Env;
}

export function containerStepArgs(paths: Layout, step: ContainerStep, runnerEnv: NodeJS.ProcessEnv) {
  const translate = inStepContainer(paths);
  const env = mapValues({ ...step.env, HOME: paths.home }, translate);
  const mounts = [DOCKER_SOCKET, paths.temp, paths.home, paths.workflow, paths.fileCommands, paths.workspace];
  return {
    ...container({ image: step.image, entrypoint: step.entryPoint, command: step.commandLine, env }, runnerEnv),
    ...(step.dockerfile ? { image: null, dockerfile: step.dockerfile } : {}),
    workingDirectory: translate(paths.workspace),
    systemMountVolumes: mounts.map((source) => mount(source, translate(source))),
  };
}
