import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Metrics } from "../../telemetry/metrics/registry.ts";
import { everything } from "../support/metrics.ts";
import { PATIENCE, startPrometheus } from "../support/prometheus.ts";
import { scratchFolder } from "../support/stored.ts";

const AWKWARD = 'e"1\\\n}';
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
  onTestFinished(() => (target.close(), remove()));
  const ask = await startPrometheus(folder);

  const query = "histogram_quantile(0.5, sum by (engine, le) (understudy_response_seconds_bucket))";
  await vi.waitFor(async () => {
    const result = [{ metric: { engine: AWKWARD }, value: [expect.any(Number), "0.45"] }];
    expect(await ask("query", { query })).toMatchObject({ data: { result } });
  }, PATIENCE);
});
