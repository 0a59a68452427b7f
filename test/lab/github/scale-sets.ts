// Runner groups and scale sets.
import type { Auth } from "./auth.ts";
import {
  type Call,
  list,
  NO_CONTENT,
  ok,
  origin,
  type Route,
  readJson,
  SCALE_SETS,
  SERVICE,
  serviceError,
} from "./http.ts";
import type { Jobs } from "./jobs.ts";
import type { Messages } from "./messages.ts";
import type { Runners } from "./runners.ts";
import { type RunnerGroup, type ScaleSet, type State, sameName } from "./state.ts";

export class ScaleSets {
  readonly #state: State;
  readonly #jobs: Jobs;
  readonly #runners: Runners;
  readonly #messages: Messages;
  #nextId = 1;

  constructor(state: State, jobs: Jobs, runners: Runners, messages: Messages) {
    this.#state = state;
    this.#jobs = jobs;
    this.#runners = runners;
    this.#messages = messages;
  }

  addGroup(name: string, options: Partial<Omit<RunnerGroup, "id" | "name">> = {}): RunnerGroup {
    const group = { id: this.#state.groups.length + 1, name, allowsPublicRepositories: true, ...options };
    this.#state.groups.push(group);
    return group;
  }

  /** The set that the call's path names, if it is in `scope`. */
  named(call: Call, scope: string): ScaleSet {
    const id = Number(call.req.param("id"));
    const set = this.#state.scaleSets.get(id);
    if (set?.scope === scope) return set;
    throw serviceError(404, "RunnerScaleSetNotFoundException", `No runner scale set has the identifier ${id}.`);
  }

  /** Waiting jobs return to the queue. Busy runners finish their jobs; the others are removed. */
  delete(set: ScaleSet): void {
    this.#state.scaleSets.delete(set.id);
    for (const wake of set.session?.polls ?? []) wake();
    set.session = undefined;
    for (const runner of set.runners) if (!runner.job) this.#runners.remove(runner, "scale set deleted");
    for (const job of [...set.offered.values(), ...set.waiting]) this.#jobs.withdraw(job);
  }

  view(call: Call, set: ScaleSet) {
    return {
      id: set.id,
      name: set.name,
      runnerGroupId: set.group.id,
      runnerGroupName: set.group.name,
      labels: set.labels.map((name) => ({ type: "System", name })),
      [this.#state.settings.runnerSettingKey]: set.runnerSetting,
      createdOn: new Date(set.createdAt).toISOString(),
      runnerJitConfigUrl: `${origin(call)}${SCALE_SETS}/${set.id}/generatejitconfig`,
      statistics: this.#messages.statistics(set),
    };
  }

  routes(auth: Auth): Route[] {
    const addressed = (call: Call) => this.named(call, auth.service(call).scope);
    return [
      {
        name: "findGroup",
        method: "GET",
        path: `${SERVICE}/_apis/runtime/runnergroups`,
        handle: (call) => {
          const wanted = call.req.query("groupName");
          const groups = this.#groups(auth.service(call).scope).filter(({ name }) => sameName(name, wanted ?? name));
          return list(groups.map(({ id, name }) => ({ id, name, size: 0, isDefaultGroup: id === 1 })));
        },
      },
      {
        name: "findScaleSet",
        method: "GET",
        path: SCALE_SETS,
        handle: (call) => {
          const { runnerGroupId, name = "" } = call.req.query();
          const set = this.#find(auth.service(call).scope, Number(runnerGroupId), name);
          return list(set ? [this.view(call, set)] : []);
        },
      },
      {
        name: "getScaleSet",
        method: "GET",
        path: `${SCALE_SETS}/:id`,
        handle: (call) => ok(this.view(call, addressed(call))),
      },
      {
        name: "createScaleSet",
        method: "POST",
        path: SCALE_SETS,
        handle: async (call) => ok(this.view(call, this.#create(auth.service(call).scope, await readJson(call)))),
      },
      {
        name: "updateScaleSet",
        method: "PATCH",
        path: `${SCALE_SETS}/:id`,
        handle: async (call) => {
          const body = await readJson(call);
          const set = addressed(call);
          Object.assign(set, this.#place(set.scope, body.runnergroupid || set.group.id, body.name || set.name, set));
          if (body.labels?.length && this.#state.settings.patchLabels) set.labels = this.#labels(set.name, body.labels);
          set.runnerSetting = { ...set.runnerSetting, ...body.runnersetting };
          this.#jobs.fill(set);
          return ok(this.view(call, set));
        },
      },
      {
        name: "deleteScaleSet",
        method: "DELETE",
        path: `${SCALE_SETS}/:id`,
        handle: (call) => {
          const set = addressed(call);
          if (set.running.size > 0) {
            const message = `A runner of the scale set ${set.name} is still running a job.`;
            throw serviceError(this.#state.settings.stillRunningStatus, "JobStillRunningException", message);
          }
          this.delete(set);
          return NO_CONTENT;
        },
      },
    ];
  }

  #groups(scope: string): RunnerGroup[] {
    return this.#state.groups.filter((group) => sameName(group.scope ?? scope, scope));
  }

  #find(scope: string, groupId: number, name: string): ScaleSet | undefined {
    const sets = this.#state.scaleSets.values();
    return sets.find((set) => set.scope === scope && set.group.id === groupId && sameName(set.name, name));
  }

  /** Checks that the group exists, and that no set but `self` has this name in it. */
  #place(scope: string, groupId: number, name: unknown, self?: ScaleSet) {
    const group = this.#groups(scope).find(({ id }) => id === groupId);
    if (!group) throw serviceError(404, "RunnerGroupNotFoundException", `No runner group has the id ${groupId}.`);
    if (typeof name !== "string" || !name) throw serviceError(400, "ArgumentException", "A scale set needs a name.");
    if ((this.#find(scope, groupId, name) ?? self) !== self) {
      throw serviceError(400, "RunnerScaleSetExistsException", `The scale set ${name} already exists in its group.`);
    }
    return { group, name };
  }

  #labels(name: string, given: { name: string }[] | null | undefined): string[] {
    const labels = given?.length ? given.map((label) => label.name) : [name];
    return this.#state.settings.customLabels ? labels : labels.slice(0, 1);
  }

  #create(scope: string, body: any): ScaleSet {
    const set: ScaleSet = {
      ...this.#place(scope, body.runnergroupid, body.name),
      id: this.#nextId++,
      scope,
      labels: this.#labels(body.name, body.labels),
      runnerSetting: body.runnersetting ?? {},
      createdAt: this.#state.clock.now(),
      offered: new Map(),
      waiting: new Set(),
      running: new Set(),
      runners: new Set(),
      idle: new Set(),
      backlog: [],
      history: [],
      phantomJobs: 0,
    };
    this.#state.scaleSets.set(set.id, set);
    this.#messages.recount(set);
    return set;
  }
}
