import { constants, existsSync, mkdirSync } from "node:fs";
import { copyFile, mkdir } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { Refusal } from "../../shared/runtime/errors.ts";
import type { ContainerRequest } from "../../shared/protocol/pod-messages.ts";
import { argumentsOf } from "../runner/arguments.ts";
import { envOf, type HookContainer } from "../runner/hook-protocol.ts";

const WORK_IN_JOB = "/__w";
const CONTROL = "_berth";

/** A folder of the workspace, as the runner's container and as the job's containers see it. */
export interface SharedFolder {
  directory: string;
  seenAs: string;
}

/** The volume that the runner shares with the job's containers. */
export class Workspace {
  readonly #home: string;
  readonly #work: string;
  readonly #externals: string;
  readonly #copies = new Map<string, Promise<void>>();

  constructor(home: string) {
    this.#home = home;
    this.#work = join(home, "_work");
    this.#externals = join(this.#work, CONTROL, "externals");
  }

  /** A folder of Berth's own. */
  control(name: string): SharedFolder {
    return { directory: join(this.#work, CONTROL, name), seenAs: `${WORK_IN_JOB}/${CONTROL}/${name}` };
  }

  /** Copies the one Node binary that a step names under `/__e`: all of `externals` is 595 MB. */
  provide(file: string): Promise<void> {
    const path = relative("/__e", file);
    const copy = async () => {
      const source = join(this.#home, "externals", path);
      const target = join(this.#externals, path);
      if (!existsSync(source)) throw new Refusal(`the runner's image has no ${source}; use a newer runner image`);
      await mkdir(dirname(target), { recursive: true });
      await copyFile(source, target, constants.COPYFILE_FICLONE);
    };
    if (!this.#copies.has(path)) this.#copies.set(path, copy());
    return this.#copies.get(path) as Promise<void>;
  }

  /** Turns the runner's description of a container into a request to the agent. */
  request(title: string, container: HookContainer): ContainerRequest {
    const inWork = (path: string) => `${path}/`.startsWith(`${this.#work}/`);
    const mountsOf = (mounts: HookContainer["userMountVolumes"]) =>
      (mounts ?? []).map(({ sourceVolumePath, targetVolumePath, readOnly }) => ({
        source: sourceVolumePath === join(this.#home, "externals") ? this.#externals : (sourceVolumePath ?? ""),
        target: targetVolumePath,
        readOnly: Boolean(readOnly),
      }));
    // The runner lists a Docker socket that is not there, and folders that /__w shows already.
    const system = mountsOf(container.systemMountVolumes).filter(({ source }) => inWork(source));
    const shown = (source: string, target: string) =>
      source !== this.#work && target === join(WORK_IN_JOB, relative(this.#work, source));
    const user = mountsOf(container.userMountVolumes);
    // The kubelet would create a missing source folder so that only root can write to it.
    for (const { source } of [...system, ...user])
      if (inWork(source) && !existsSync(source)) mkdirSync(source, { recursive: true });
    const { username, password, serverUrl } = container.registry ?? {};
    return {
      title,
      image: container.image ?? "",
      entryPoint: container.entryPoint || undefined,
      args: argumentsOf(container),
      workingDirectory: container.workingDirectory || undefined,
      options: container.createOptions ?? "",
      env: envOf(container),
      ports: container.portMappings ?? [],
      registry: username && password ? { server: serverUrl ?? "", username, password } : undefined,
      mounts: [...system.filter(({ source, target }) => !shown(source, target)), ...user],
    };
  }
}
