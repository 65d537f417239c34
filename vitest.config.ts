import { defineConfig } from "vitest/config";

// chdb crashes in worker threads, hence the process pool.
const shared = { pool: "forks", testTimeout: 60_000, hookTimeout: 60_000 } as const;

export default defineConfig({
  test: {
    globalSetup: "test/support/build.ts",
    maxWorkers: 2,
    projects: [
      { test: { ...shared, name: "unit", include: ["test/**/*.test.ts"], exclude: ["test/interop/**"] } },
      { test: { ...shared, name: "interop", include: ["test/interop/**/*.test.ts"] } },
    ],
  },
});
