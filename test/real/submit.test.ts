import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { serveControl } from "../lab/github/control-api.ts";
import { Control } from "../lab/github/control.ts";
import { submit } from "../lab/workflow/submit.ts";
import { sized, useRelease } from "./support.ts";

const WORKFLOW = `on: push
jobs:
  plan:
    runs-on: plain
    outputs: { shards: "\${{ steps.list.outputs.shards }}" }
    steps:
      - id: list
        env: { TOKEN: "\${{ secrets.TOKEN }}" }
        run: |
          echo "the token $TOKEN has \${#TOKEN} letters"
          echo 'shards=["slow", "broken"]' >>"$GITHUB_OUTPUT"
  test:
    needs: plan
    runs-on: plain
    strategy:
      matrix: { shard: "\${{ fromJSON(needs.plan.outputs.shards) }}" }
    steps:
      - if: matrix.shard == 'broken'
        run: exit 1
      - run: exec sleep 500
  deploy: { needs: test, runs-on: plain, steps: [{ run: echo deployed }] }
  report:
    needs: test
    if: failure()
    runs-on: plain
    steps:
      - run: echo "tests ended in \${{ needs.test.result }}"
`;

const lab = useRelease("submit", undefined, { route: "address" });

test("submit runs needs, outputs and a fail-fast matrix, and prints no secret", async () => {
  const { real } = lab;
  serveControl(real.github);
  await real.install({ pools: { plain: { runner: sized("100m") } } });
  const folder = mkdtempSync(join(tmpdir(), "berth-submit-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "ci.yml"), WORKFLOW);
  const control = new Control(real.github.url);
  onTestFinished(() => control.close());

  const lines = [];
  const ok = await submit([join(folder, "ci.yml"), "--secret", "TOKEN=open=sesame"], {
    control,
    serverUrl: real.github.url,
    print: (line) => lines.push(line),
    interrupt: new AbortController().signal,
  });
  const printed = lines.join("\n");
  expect(ok).toBe(false);
  expect(printed).toContain("[plan] the token *** has 11 letters");
  expect(printed).toContain("test (broken): failed on ");
  expect(printed).toContain("test (slow): canceled");
  expect(printed).toContain("deploy: skipped");
  expect(printed).toContain("[report] tests ended in failure");
  expect(printed).not.toContain("sesame");
});
