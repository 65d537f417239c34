import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { loadConfig } from "../../harness/config/load.ts";
import { DataFolder } from "../../harness/data-folder.ts";
import { serve } from "../../harness/serve.ts";
import { entryPath } from "../../media/entry.ts";
import { hashCallId } from "../../telemetry/call-hash.ts";
import { batchOf, evidenceOf, IDLE_ROUTES, scoped, scratchFolder } from "../support/stored.ts";

const { folder, remove } = scratchFolder();
afterAll(remove);

const [route] = IDLE_ROUTES;
const routes = [{ ...route, shadows: [{ ...route.shadows[0], judge: { gates: { response: { margin: 40 } } } }] }];
const settings = { listen: "127.0.0.1:0", admin: { listen: "127.0.0.1:0" }, workers: 1, logLevel: "silent", routes };
writeFileSync(join(folder, "understudy.yaml"), JSON.stringify(settings));

function understudy(...args: string[]) {
  return new Promise<{ code: unknown; stdout: string; stderr: string }>((done) => {
    execFile(process.execPath, [entryPath("harness/cli"), ...args], { cwd: folder }, (error, stdout, stderr) =>
      done({ code: error?.code ?? 0, stdout, stderr }),
    );
  });
}

async function ask() {
  const report = await understudy("report", "--by", "region", "--json", "--gate");
  const call = await understudy("report", "--session", "call-7", "--gate");
  const sql = await understudy("sql", "--json", "SELECT count() AS turns FROM turns");
  return { report: { ...report, stdout: JSON.parse(report.stdout) }, call, sql };
}

test("report and sql give the same answers while serve runs, after it, and once the shadow has left the config", async () => {
  expect(await understudy("report")).toMatchObject({ code: 2, stderr: expect.stringContaining("no data") });

  const config = loadConfig(join(folder, "understudy.yaml"));
  const server = await serve(config);
  let during;
  try {
    const key = new DataFolder(config.data).callKey()!;
    const batch = batchOf((sink) => {
      for (let session = 0; session < 30; session++) {
        const scope = scoped(session, { leg: "next" });
        sink.session({ ...scope, callHash: hashCallId(key, `call-${session}`), durationMs: 1, shadows: ["next"] });
        sink.turn({ ...scope, turn: 0, speechMs: 1, outcome: "answered", responseMs: 700 });
        sink.evidence(evidenceOf(scope, 300));
      }
    });
    server.store.write(batch);
    during = await ask();
    expect(await understudy("sql", "DROP TABLE turns")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("only reads"),
    });
    expect(await understudy("report", "--session", "x")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("no stored session"),
    });
  } finally {
    await server.close();
  }

  const rows = [{ leg: "next", metric: "response", region: "eu", count: 30, p50Ms: 700, p95Ms: 700, p99Ms: 700 }];
  expect(during).toMatchObject({
    report: { code: 1, stdout: { sessions: 30, verdicts: [{ shadow: "next", state: "fail" }], rows } },
    call: { code: 3, stdout: expect.stringMatching(/^1 session\n/) },
    sql: { code: 0, stdout: '[{"turns":30}]\n' },
  });
  expect(await ask()).toEqual(during);

  writeFileSync(join(folder, "understudy.yaml"), JSON.stringify({ ...settings, routes: [{ ...route, shadows: [] }] }));
  const [former] = JSON.parse((await understudy("report", "--json")).stdout).verdicts;
  expect(former).toEqual(during.report.stdout.verdicts[0]);
  expect(former.gates).toContainEqual(expect.objectContaining({ gate: "response", margin: 0.4 }));
});
