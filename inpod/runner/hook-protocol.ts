/** The container hook protocol, as the runner speaks it. Fields that are not set come as `null`. */
export interface HookContainer {
  image: string | null;
  dockerfile?: string | null;
  entryPoint?: string | null;
  entryPointArgs?: string[] | null;
  workingDirectory?: string | null;
  createOptions?: string | null;
  environmentVariables?: Record<string, string | null> | null;
  portMappings?: string[] | null;
  registry?: { username: string | null; password: string | null; serverUrl: string | null } | null;
  systemMountVolumes?: HookMount[] | null;
  userMountVolumes?: HookMount[] | null;
}

export interface HookMount {
  sourceVolumePath: string | null;
  targetVolumePath: string;
  readOnly: boolean;
}

export interface PrepareArgs {
  container: HookContainer | null;
  services: HookContainer[] | null;
}

export interface ScriptArgs
  extends Pick<HookContainer, "entryPointArgs" | "environmentVariables" | "workingDirectory"> {
  entryPoint: string;
  prependPath?: string[] | null;
}

export type HookRequest = { responseFile: string } & (
  | { command: "prepare_job"; args: PrepareArgs }
  | { command: "run_script_step"; args: ScriptArgs }
  | { command: "run_container_step"; args: HookContainer }
  | { command: "cleanup_job" }
);

/** One call of the hook: the way to the job's log, and whether the runner has cancelled it. */
export interface Call {
  cancelled: AbortSignal;
  /** Returns a promise if the writer should wait for it before it writes more. */
  write(stream: 1 | 2, data: Buffer): Promise<void> | undefined;
  say(line: string): void;
}

export function envOf({ environmentVariables }: Pick<HookContainer, "environmentVariables">): [string, string][] {
  return Object.entries(environmentVariables ?? {}).map(([name, value]) => [name, value ?? ""]);
}

/** Variables that a step has under Docker, and that the runner does not send to a hook. */
export const ACTIONS_ENV: [string, string][] = [
  ["GITHUB_ACTIONS", "true"],
  ["CI", "true"],
];
