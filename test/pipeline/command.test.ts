import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { pipelineSettingsFrom } from "../../harness/pipeline-flags.ts";
import { entryPath } from "../../media/entry.ts";
import { scratchDir } from "../support/app.ts";
import { dial, testPipeline } from "../support/pipeline.ts";

function settingsFile(text: string) {
  const file = join(scratchDir(), "pipeline.yaml");
  writeFileSync(file, text);
  return file;
}

test("flags win over the file, whose paths are relative to it", () => {
  const config = settingsFile("listen: 127.0.0.1:1\nengine: simulated\napp: { module: tools.mjs }\n");
  expect(pipelineSettingsFrom({ config, listen: "127.0.0.1:2" })).toMatchObject({
    listen: { port: 2 },
    engine: "simulated",
    app: { module: join(config, "../tools.mjs") },
  });
  expect(pipelineSettingsFrom({}).engine).toBe("local");
});

test("a mistake names its flag, or its line and key", () => {
  expect(() => pipelineSettingsFrom({ listen: "9001" })).toThrow("--listen: expected HOST:PORT");
  const config = settingsFile("engine: simulated\nsimulated:\n  stepTime: 4\n");
  expect(() => pipelineSettingsFrom({ config })).toThrow(/pipeline\.yaml:3.*simulated\.stepTime/);
});

test("an engine that cannot run says what it needs", async () => {
  await expect(testPipeline({ engine: "local", local: { sphinx: { models: scratchDir() } } })).rejects.toThrow(
    /install/i,
  );
  await expect(testPipeline({ engine: "remote" })).rejects.toThrow("remote: { url }");
});

test("the command serves until SIGTERM, then closes its sessions and exits with 0", async () => {
  const child = spawn(process.execPath, [
    entryPath("harness/cli"),
    "pipeline",
    "--engine",
    "simulated",
    "--listen",
    "127.0.0.1:0",
  ]);
  onTestFinished(() => void child.kill("SIGKILL"));
  const [printed] = await once(child.stdout, "data");
  const client = await dial(/ws:\/\/[^/]+/.exec(printed)![0], "openai-realtime");
  await client.next("ready");
  child.kill("SIGTERM");
  expect((await once(child, "exit"))[0]).toBe(0);
  expect(await vi.waitUntil(() => client.closeCode, 20_000)).toBe(1001);
});
