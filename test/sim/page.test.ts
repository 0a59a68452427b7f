import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { compileFunction } from "node:vm";
import { build } from "esbuild";
import { type Browser, chromium, type Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { serveHttp } from "../../shared/runtime/http.ts";
import { PORT } from "../../shared/config/release.ts";
import { ROOT } from "../lab/admin.ts";
import { nodes, Sim } from "../lab/sim/index.ts";
import { until } from "../lab/until.ts";

const executablePath = ["chromium", "google-chrome"]
  .flatMap((name) => (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name)))
  .find((path) => existsSync(path));
const leftOut = !executablePath && !process.env.CI;
if (leftOut)
  console.warn("The status page's test is left out: Chromium is not on PATH. Run test/lab/toolchain as root.");

const HOUR = 3_600_000;
const MARKUP = '<img src=x onerror="document.title=1"> & <b>bold</b>';
const sized = (cpu: number) => ({ runner: { resources: { requests: { cpu, memory: `${cpu * 2}Gi` } } } });

describe.skipIf(leftOut)("the status page in Chromium", () => {
  let sim: Sim;
  let browser: Browser;
  let page: Page;
  let origin: string;
  let complaints: string[];
  let running: ReturnType<Sim["queue"]>;

  const see = (selector: string, text: string | RegExp) => page.locator(selector, { hasText: text }).first().waitFor();
  const pool = (name: string) => `[id="pool:${name}"]`;

  /** Serves a status through the routes as they are once bundled, where the script's text is the bundler's. */
  async function serveBundled(status: () => object, signal: AbortSignal, port = 0) {
    const { outputFiles } = await build({
      entryPoints: [join(ROOT, "coordinator/report/routes.ts")],
      bundle: true,
      platform: "node",
      format: "cjs",
      minifyWhitespace: true,
      minifySyntax: true,
      write: false,
    });
    const module: any = {};
    compileFunction(outputFiles[0].text, ["module"])(module);
    return serveHttp(module.exports.statusRoutes(status), { host: sim.programs.address("bundle"), port }, signal);
  }

  beforeAll(async () => {
    [sim, browser] = await Promise.all([
      Sim.start({ nodes: nodes(2) }),
      chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] }),
    ]);
    await sim.install({ pools: { small: sized(2), huge: sized(100) }, coordinator: { replicas: 1 } });
    await sim.ready();
    running = [...sim.queue("small", 1, HOUR, { name: MARKUP }), ...sim.queue("small", 1, HOUR, { name: "test" })];
    await until("the jobs run", async () => (await sim.pool("small")).startSeconds.length === 2);
    origin = `http://${sim.programs.address(await sim.release.leader())}:${PORT.status}`;
  });
  afterAll(() => Promise.all([browser?.close(), sim?.stop()]));

  beforeEach(async () => {
    complaints = [];
    page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
    page.setDefaultTimeout(90_000);
    page.on("pageerror", (error) => complaints.push(error.message));
    page.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && complaints.push(message.text()));
    page.on("request", (request) => request.url().startsWith("http://127.") || complaints.push(request.url()));
  });
  afterEach(async () => {
    await page.close();
    expect(complaints).toEqual([]);
  });

  test("draws a node's berths to scale, and shows a job's name as text", async () => {
    const response = await page.goto(origin);
    expect(response?.headers()["content-security-policy"]).toMatch(/^default-src 'none'/);
    await see(pool("small"), /median/);
    const { nodeName } = sim.podOf(running[0]).spec;
    await page.locator(".node", { hasText: nodeName }).click();
    await see("#node .job", MARKUP);
    expect(await page.locator("main img").count()).toBe(0);

    const width = (selector: string) => page.locator(selector).evaluate((path: any) => path.getBBox().width / 1000);
    const there = running.filter((job) => sim.podOf(job).spec.nodeName === nodeName);
    expect(await width("#node path.berth")).toBeCloseTo((there.length * 2) / 8);
    await see("#node .holders", `${there.length * 2} CPU, ${there.length * 4} GiB`);
  });

  test("follows the colour scheme, and fits a phone", async () => {
    await page.goto(origin);
    const brightness = async (colorScheme: "light" | "dark") => {
      await page.emulateMedia({ colorScheme });
      return Number(/\d+/.exec(await page.evaluate("getComputedStyle(document.body).backgroundColor"))?.[0]);
    };
    expect(await brightness("light")).toBeGreaterThan(200);
    expect(await brightness("dark")).toBeLessThan(50);
    await page.setViewportSize({ width: 390, height: 800 });
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(390);
  });

  test("shows waits and failures as they come, and leaves alone what the reader is doing", async () => {
    await page.goto(origin);
    sim.queue("huge", 1, 0, { name: "link everything" });
    await see(pool("huge"), /no room\s*needs 100 CPU.*2 nodes are too small in CPU/);
    await page.locator(`${pool("huge")} summary`).click();
    await page.getByRole("searchbox").fill("half typed");

    const { nodeName } = sim.podOf(running[0]).spec;
    await sim.kubelets.loseNode(nodeName);
    await see(".node", "not ready");
    await sim.kubelets.removeNode(nodeName);
    await see("#failures li", /lost/);
    const link = page.locator("#failures .job", { hasText: MARKUP });
    expect(await link.getAttribute("href")).toMatch(/\/acme\/shop\/actions\/runs\/\d+$/);
    expect(await page.getByText("link everything").isVisible()).toBe(true);
    expect(await page.locator("input:focus").inputValue()).toBe("half typed");
  });

  test("says when it has lost contact, and recovers", async () => {
    const status = await sim.status();
    const first = new AbortController();
    const second = new AbortController();
    const port = await serveBundled(() => status, first.signal);
    await page.goto(`http://${sim.programs.address("bundle")}:${port}`);
    first.abort();
    await see("#contact", "Lost contact");
    await see("#pools", "small");

    const problems = [{ topic: "Config", message: MARKUP, since: status.now - 300_000 }];
    await serveBundled(() => ({ ...status, problems }), second.signal, port);
    await see("#contact", "Live");
    expect(await page.locator("#problems").textContent()).toBe(`Config${MARKUP}5 min ago`);
    second.abort();
  });

  test("shows 500 nodes with 5,000 berths, finds one job among them, and links only to the web", async () => {
    const status = await sim.status();
    const many = Array.from({ length: 500 }, (_, node) => ({
      ...status.nodes.find(({ room }) => room),
      name: `node-${node}`,
      state: node === 321 ? "draining" : "open",
      berths: Array.from({ length: 10 }, (_, berth) => ({
        id: `small-${node}-${berth}`,
        pool: "small",
        phase: "busy",
        job: { name: `job ${node}/${berth}`, url: berth ? "https://github.com/acme" : "javascript:alert(1)" },
      })),
    }));
    const serving = new AbortController();
    const port = await serveBundled(() => ({ ...status, nodes: many }), serving.signal);
    await page.goto(`http://${sim.programs.address("bundle")}:${port}`);
    expect(await page.locator(".node").count()).toBe(500);
    expect(await page.locator(".node").first().textContent()).toMatch(/node-321\s*draining/);
    expect(await page.locator("main *").count()).toBeLessThan(6000);

    await page.getByRole("searchbox").fill("JOB 499/");
    await Promise.all([page.waitForURL(/q=/), page.keyboard.press("Enter")]);
    expect(await page.locator(".node b").allTextContents()).toEqual(["node-499"]);
    await Promise.all([page.waitForURL(/node=/), page.locator(".node").click()]);
    await see("#node td", "job 499/0");
    expect(await page.locator("#node a.job").count()).toBe(9);
    serving.abort();
  });
});
