import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Metrics } from "../../telemetry/metrics/registry.ts";
import { everything } from "../support/metrics.ts";
import { scratchFolder } from "../support/stored.ts";

const AWKWARD = 'e"1\\\n}';
const PATIENCE = { timeout: 45_000, interval: 200 };
const metrics = new Metrics();
metrics.add(1, everything({ engine: AWKWARD }));
metrics.add(2, everything({ engine: AWKWARD }));

test("promtool finds nothing wrong with the metrics", async () => {
  const { status, stderr } = spawnSync("promtool", ["check", "metrics"], {
    input: await metrics.text(),
    encoding: "utf8",
  });
  expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
});

test("Prometheus scrapes them and finds their quantiles", async () => {
  const target = createServer(async (_, response) =>
    response.setHeader("content-type", metrics.contentType).end(await metrics.text()),
  );
  await once(target.listen(0, "127.0.0.1"), "listening");
  const { folder, remove } = scratchFolder();
  const targets = [`127.0.0.1:${(target.address() as AddressInfo).port}`];
  const job = { job_name: "understudy", scrape_interval: "1s", static_configs: [{ targets }] };
  writeFileSync(join(folder, "prometheus.yml"), JSON.stringify({ scrape_configs: [job] }));
  const flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"];
  const prometheus = spawn("prometheus", flags, { cwd: folder, stdio: ["ignore", "ignore", "pipe"] });
  const closed = once(prometheus, "close");
  onTestFinished(async () => {
    prometheus.kill("SIGKILL");
    target.close();
    await closed.finally(remove);
  });
  let log = "";
  prometheus.stderr.on("data", (text) => (log += text));
  const address = await vi.waitUntil(() => /Listening on" address=(\S+)/.exec(log)?.[1], PATIENCE);

  const query = "histogram_quantile(0.5, sum by (engine, le) (understudy_response_seconds_bucket))";
  await vi.waitFor(async () => {
    const response = await fetch(`http://${address}/api/v1/query?${new URLSearchParams({ query })}`);
    const result = [{ metric: { engine: AWKWARD }, value: [expect.any(Number), "0.45"] }];
    expect(await response.json()).toMatchObject({ data: { result } });
  }, PATIENCE);
});
