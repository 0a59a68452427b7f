// The client of a stand-in that runs as a process (main.ts).
import { createInterface } from "node:readline";
import { Agent, request } from "undici";
import type { Commands, FollowEvent, JobDetail } from "./control-api.ts";

export type { JobDetail } from "./control-api.ts";

export class Control {
  readonly #url: string;
  readonly #dispatcher: Agent;

  constructor(url: string, options: { ca?: string } = {}) {
    this.#url = url.replace(/\/$/, "");
    this.#dispatcher = new Agent({ connect: options });
  }

  /** Runs one of the commands of control-api.ts, as in `call("queue", jobs)` or `call("state")`. */
  async call<Name extends keyof Commands>(
    name: Name,
    ...args: Parameters<Commands[Name]>
  ): Promise<ReturnType<Commands[Name]>> {
    const body = await this.#request(name, JSON.stringify(args));
    return ((await body.json()) as { value: ReturnType<Commands[Name]> }).value;
  }

  /** Passes on the job's log from its start, in pieces that need not be whole lines, until the job is completed. */
  async follow(jobId: number, onLog: (text: string) => void = () => {}): Promise<JobDetail> {
    for await (const line of createInterface({ input: await this.#request(`follow/${jobId}`) })) {
      const event: FollowEvent = JSON.parse(line);
      if ("job" in event) return event.job;
      if (event.log) onLog(event.log);
    }
    throw new Error(`The GitHub stand-in stopped before job ${jobId} was completed`);
  }

  close(): Promise<void> {
    return this.#dispatcher.destroy();
  }

  async #request(path: string, body?: string) {
    const method = body === undefined ? "GET" : "POST";
    const response = await request(`${this.#url}/_lab/${path}`, { method, body, dispatcher: this.#dispatcher });
    if (response.statusCode !== 200) throw new Error(`The GitHub stand-in refused: ${await response.body.text()}`);
    return response.body;
  }
}
