// The demo as a user runs it, over real sockets, while a real Prometheus scrapes it.
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test, vi } from "vitest";
import { monitoringFiles } from "../../dashboards/grafana/files.ts";
import { AdminClient } from "../../harness/admin/client.ts";
import { Workspace } from "../support/cli.ts";
import { CLI, startDemo } from "../support/demo.ts";
import { startPrometheus } from "../support/prometheus.ts";

/** As Grafana fills a query in when every variable is set to All. */
const filledIn = (query) => query.replaceAll("$__rate_interval", "5m").replace(/\$\w+/g, ".*");

/** For every panel, annotation and variable. */
async function expectDataInGrafana(target) {
  const { folder } = new Workspace();
  const files = monitoringFiles({ targets: [target], runbook: "runbook" });
  writeFileSync(join(folder, "prometheus.yml"), files["prometheus.yml"].replaceAll("15s", "1s"));
  writeFileSync(join(folder, "rules.yml"), files["rules.yml"]);
  const ask = await startPrometheus(folder);

  const boards = Object.entries(files).flatMap(([name, text]) => (name.endsWith(".json") ? JSON.parse(text) : []));
  const queries = boards.flatMap(({ panels, annotations }) => [
    ...panels.flatMap(({ targets }) => targets),
    ...annotations.list,
  ]);
  const empty = new Set(queries.map(({ expr }) => filledIn(expr)));
  expect(empty.size).toBeGreaterThan(40);
  await vi.waitFor(
    async () => {
      for (const query of empty) {
        const { data } = await ask("query", { query });
        if (data?.result.some(({ value }) => Number.isFinite(Number(value[1])))) empty.delete(query);
      }
      expect([...empty]).toEqual([]);
    },
    { timeout: 540_000, interval: 2000 },
  );

  for (const { query } of boards[0].templating.list.filter(({ type }) => type === "query")) {
    const [, metric, label] = /^label_values\((\w+), (\w+)\)$/.exec(query);
    expect((await ask(`label/${label}/values`, { "match[]": metric })).data, query).not.toEqual([]);
  }
  const [{ rules }] = (await ask("rules")).data.groups;
  expect(rules.filter(({ health }) => health !== "ok")).toEqual([]);
}

// This takes half a minute. On an overloaded machine the router's lag voids most turns, and the judge waits for more.
test(
  "the demo ramps, isolates its sick engine, names its far region, fills every Grafana panel and stays up",
  { timeout: 600_000 },
  async () => {
    const { printed, exitCode, signalGroup } = startDemo();
    const target = await vi.waitUntil(() => /Console: http:\/\/([^/]+)/.exec(printed.stdout)?.[1], 60_000);
    await expectDataInGrafana(target);
    // If few of step 2's usable sessions met the sick engine, it is found in step 3.
    for (const text of ["Isolated e3, and", "Step 3 of 3"])
      await vi.waitFor(() => expect(printed.stdout).toContain(text), 540_000);
    const link = await vi.waitUntil(() => /in the console:\s+(\S+)/.exec(printed.stdout)?.[1], 30_000);
    const admin = new AdminClient(new URL(link).origin, link.split("token=")[1]);
    const sessions = async () => (await admin.get<any>("/api/console/launch")).sessions.total;
    const before = await sessions();
    await vi.waitUntil(async () => (await sessions()) > before, 30_000);
    signalGroup("SIGINT");
    expect(await exitCode, printed.stderr).toBe(0);
    expect(printed.stdout).toContain("The launch is ");
    for (const text of ["Simulated:", "By region", "By engine", "Verdict on next"])
      expect(printed.stdout).toContain(text);

    const [, configFile] = /report -c (\S+)/.exec(printed.stdout);
    const { stdout } = await promisify(execFile)(process.execPath, [
      CLI,
      "report",
      "-c",
      configFile,
      "--by",
      "engine",
      "--json",
    ]);
    const { rows, findings } = JSON.parse(stdout);
    expect(findings).toContainEqual(
      expect.objectContaining({
        kind: "region",
        measure: "distance",
        place: expect.objectContaining({ region: "ap-south" }),
      }),
    );
    // A busy machine can only add to a reply time, and each figure stays below the next.
    const [healthy, primary, sick] = ["e1", "p1", "e3"].map((name) =>
      rows.find(({ metric, engine }) => metric === "response" && engine === name),
    );
    const ascending = [270, healthy.p50Ms, 720, primary.p50Ms, 1170, sick.p95Ms];
    expect(ascending).toEqual(ascending.toSorted((a, b) => a - b));
  },
);
