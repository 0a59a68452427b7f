// What needs a pod of its own: a job's services, and a `docker://` step.
import { JOB_CONTAINER } from "./real/bare.ts";
import { HookSides, durationOf } from "./real/hook-sides.ts";
import { BERTH, FLOOR, type Recorder } from "./result.ts";
import { turns } from "./stats.ts";

const ECHO = "lab.test/echo:1";
const SIZES = { oneService: 1, fiveServices: 5, twentyServices: 20 };

export async function containers(
  recorder: Recorder,
  { rounds, hook }: { rounds: number; hook: Record<string, string> },
): Promise<void> {
  const sides = await HookSides.start(recorder, hook);
  const { real, bare, peers } = sides;
  // The official hook names a service's container after its image, so each needs an image of its own.
  const services = Array.from({ length: SIZES.twentyServices }, (_, index) => ({
    name: `web${index}`,
    image: `lab.test/web${index}:1`,
    port: String(8000 + index),
  }));
  await real.admin.cluster("ctr", "n1", "images", "tag", "lab.test/web:1", ...services.map(({ image }) => image));

  async function servicesMs(side: string, count: number): Promise<number> {
    const some = services.slice(0, count);
    if (side === FLOOR) {
      const others = some.map(({ name, image, port }) => ({ name, image, env: [{ name: "PORT", value: port }] }));
      return sides.rest().then(() => bare.podMs([JOB_CONTAINER, ...others], "ready"));
    }
    const job = await sides.play(side, {
      services: Object.fromEntries(some.map(({ name, image, port }) => [name, { image, env: { PORT: port } }])),
      steps: [{ run: `for port in ${some.map(({ port }) => port).join(" ")}; do wget -qO- localhost:$port; done` }],
    });
    return durationOf(job, "Initialize containers");
  }

  async function stepMs(side: string): Promise<number> {
    if (side === FLOOR) return sides.rest().then(() => bare.podMs([{ name: "step", image: ECHO }], "ended"));
    const step = { id: "step", uses: `docker://${ECHO}`, with: { entrypoint: "echo", args: "said" } };
    const job = await sides.play(side, { steps: [step] });
    if (!job.step(step.id).output.includes("said")) throw new Error(`the step's output is missing:\n${job.log}`);
    return durationOf(job, step.id);
  }

  const order = [...turns([BERTH, FLOOR, ...peers], rounds)].map(([side]) => side);
  await sides.onEach(order, "a docker:// step", async (side) =>
    recorder.add("dockerStep", "ms", side, await stepMs(side)),
  );
  for (const [figure, count] of Object.entries(SIZES)) {
    await sides.onEach(order, figure, async (side) => recorder.add(figure, "ms", side, await servicesMs(side, count)));
  }
}
