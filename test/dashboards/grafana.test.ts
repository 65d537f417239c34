import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { monitoringFiles } from "../../dashboards/grafana/files.ts";
import { Workspace } from "../support/cli.ts";

const files = monitoringFiles({ targets: ["127.0.0.1:9464"], runbook: "runbook" });
const boards = Object.entries(files).flatMap(([name, text]) => (name.endsWith(".json") ? JSON.parse(text) : []));
const { rules } = parse(files["rules.yml"]).groups[0];

test("panels have ids and units of their own, fit the grid, and use only variables and links that exist", () => {
  const uids = boards.map(({ uid }) => uid);
  for (const { panels, templating, ...board } of boards) {
    expect(new Set(panels.map(({ id }) => id)).size).toBe(panels.length);
    for (const { gridPos, fieldConfig } of panels) {
      expect(gridPos.x + gridPos.w).toBeLessThanOrEqual(24);
      expect(fieldConfig.defaults.unit).toBeTruthy();
    }
    const text = JSON.stringify([panels, board.annotations]);
    const declared = templating.list.map(({ name }) => name);
    for (const [, name] of text.matchAll(/\$\{?([a-z]+)/g)) expect(declared).toContain(name);
    for (const [, uid] of text.matchAll(/\/d\/([\w-]+)/g)) expect(uids).toContain(uid);
  }
});

test("no query averages or sums percentiles", () => {
  const queries = [...boards.flatMap(({ panels }) => panels.flatMap(({ targets }) => targets)), ...rules];
  const percentiles = queries.filter(({ expr }) => /histogram_quantile|:p\d+_/.test(expr));
  expect(percentiles.length).toBeGreaterThan(10);
  for (const { expr } of percentiles) expect(expr.split("histogram_quantile")[0]).not.toMatch(/avg|sum/);
});

test("every alert has its entry in the runbook", () => {
  const headings = [...readFileSync("docs/runbook.md", "utf8").matchAll(/^### (\w+)/gm)].map(([, name]) => name);
  const alerts = rules.filter(({ alert }) => alert);
  expect(headings).toEqual(alerts.map(({ alert }) => alert));
  expect(alerts.map(({ annotations }) => annotations.runbook_url)).toEqual(
    headings.map((name) => `runbook#${name.toLowerCase()}`),
  );
});

test("the command writes the files, and names a folder that it cannot write to", async () => {
  const space = new Workspace();
  expect((await space.run("dashboards --out out --target a:1 b:2")).code).toBe(0);
  expect(readdirSync(join(space.folder, "out"), { recursive: true })).toEqual(
    expect.arrayContaining(Object.keys(files)),
  );
  expect(readFileSync(join(space.folder, "out/prometheus.yml"), "utf8")).toMatch(/- a:1\s+- b:2/);
  const blocked = await space.run("dashboards --out out/rules.yml");
  expect(blocked).toMatchObject({ code: 2, err: expect.stringContaining("cannot write out/rules.yml") });
});
