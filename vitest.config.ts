import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

// A time-out here only ends a test that hangs.
const onCluster = { testTimeout: 1_200_000, hookTimeout: 300_000 };

/** Vitest starts the largest files first. These are small but run long, and would leave other workers idle at the end. */
const SLOW_FILE = /sim\/(day|chaos|availability|watch)\.test\.ts$/;

class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const { slow = [], rest = [] } = Object.groupBy(await super.sort(files), ({ moduleId }) =>
      SLOW_FILE.test(moduleId) ? "slow" : "rest",
    );
    return [...slow, ...rest];
  }
}

export default defineConfig({
  test: {
    sequence: { sequencer: SlowFirst },
    projects: [
      {
        test: {
          name: "unit",
          include: ["{agent,cli,coordinator,inpod,shared,deploy}/**/*.test.ts", "test/{lab,bench,chaos}/**/*.test.ts"],
          testTimeout: 60_000,
        },
      },
      { test: { name: "sim", include: ["test/sim/**/*.test.ts"], ...onCluster } },
      // These share one cluster, and must run on its network: see test/run.
      { test: { name: "real", include: ["test/real/**/*.test.ts"], ...onCluster, fileParallelism: false } },
    ],
  },
});
