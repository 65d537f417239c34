// `report` as HTML and Markdown, and with two runs side by side, through the real command.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadConfig } from "../../harness/config/load.ts";
import { serve } from "../../harness/serve.ts";
import { Workspace } from "../support/cli.ts";
import { simulateCalls } from "../support/simulated-calls.ts";
import { batchOf, IDLE_ROUTES } from "../support/stored.ts";

const MARKUP = "<img/src=x>|@all[a](b)";

test("runs are listed and compared, and labels stay text in HTML and Markdown", { timeout: 120_000 }, async () => {
  const workspace = new Workspace();
  workspace.configure({ logLevel: "silent", routes: IDLE_ROUTES });
  const serving = await serve(loadConfig(workspace.configFile));
  try {
    const batch = batchOf((sink) => {
      simulateCalls(sink, {
        count: 16,
        labels: (index, leg) => ({ step: leg === "next" ? "old.1.1" : "", ...(index % 4 === 0 && { engine: MARKUP }) }),
        planted: ({ engine, leg }) => ({ response: engine === MARKUP && leg === "next" ? 900 : 0 }),
      });
      const labels = () => ({ route: "(load)", step: "new" });
      simulateCalls(sink, { first: 100, count: 12, legs: ["primary"], labels, planted: () => ({ inference: 25 }) });
    });
    serving.store.write(batch);

    const [runs, compared, unknown, marked] = await Promise.all([
      workspace.run("report --runs"),
      workspace.run("report --compare old new --html compared.html"),
      workspace.run("report --compare old,older"),
      workspace.run("report --by engine --markdown --html launch.html"),
    ]);
    expect(runs.out).toMatch(/^old .* launch of next, 16 sessions$/m);
    expect(runs.out).toMatch(/^new .* load run, 12 sessions$/m);
    expect(compared.out).toContain("old (16 sessions) beside new (12 sessions)");
    expect(compared.out).toMatch(/^inference +800 .* 600 .* \+2[45]\.\d +\+2\d\.\d$/m);
    expect(compared.out).toContain("On new, frames take 46 ms against 21 ms on old. The inference stage explains it");
    expect(unknown).toMatchObject({ code: 2, err: expect.stringMatching(/no launch or load run "older".*latest are/) });

    expect(marked.out).toMatch(/^## Understudy: 16 sessions, by engine\n\n### Verdict on next/);
    expect(marked.out).toContain("- Engine `<img/src=x>\\|@all[a](b)` of next is an outlier");
    expect(marked.out.replace(/`[^`]*`/g, "")).not.toContain("img");
    for (const name of ["launch.html", "compared.html"]) {
      const html = readFileSync(join(workspace.folder, name), "utf8");
      expect(html).toMatch(/<svg.*&lt;img\/src=x/s);
      expect(html).not.toMatch(/<img|<script|<link|href=|url\(/);
    }
  } finally {
    await serving.close();
  }
});
