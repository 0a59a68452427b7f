import { defineConfig } from "vitest/config";

// A time-out here only ends a test that hangs.
const onCluster = { testTimeout: 600_000, hookTimeout: 300_000 };

export default defineConfig({
  test: {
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
