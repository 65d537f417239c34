import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { monitoringFiles } from "../../dashboards/grafana/files.ts";
import { until, Workspace } from "../support/cli.ts";
import { startPrometheus } from "../support/prometheus.ts";

/** As Grafana fills a query in when every variable is set to All. */
const filledIn = (query) => query.replaceAll("$__rate_interval", "5m").replace(/\$\w+/g, ".*");

test(
  "every panel, annotation and variable has data on a Prometheus that scrapes the demo",
  { timeout: 240_000 },
  async () => {
    const space = new Workspace();
    const demo = space.start("demo", { TMPDIR: space.folder });
    const target = await until(() => /Console: http:\/\/([^/]+)/.exec(demo.out)?.[1]);
    const files = monitoringFiles({ targets: [target], runbook: "runbook" });
    writeFileSync(join(space.folder, "prometheus.yml"), files["prometheus.yml"].replaceAll("15s", "1s"));
    writeFileSync(join(space.folder, "rules.yml"), files["rules.yml"]);
    const ask = await startPrometheus(space.folder);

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
      { timeout: 200_000, interval: 2000 },
    );

    for (const { query } of boards[0].templating.list.filter(({ type }) => type === "query")) {
      const [, metric, label] = /^label_values\((\w+), (\w+)\)$/.exec(query);
      expect((await ask(`label/${label}/values`, { "match[]": metric })).data, query).not.toEqual([]);
    }
    const [{ rules }] = (await ask("rules")).data.groups;
    expect(rules.filter(({ health }) => health !== "ok")).toEqual([]);
  },
);
