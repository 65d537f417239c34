// The console in real Chromium. With UNDERSTUDY_SCREENSHOTS=FOLDER, every view is saved there in light and dark.
import { expect, test } from "vitest";
import { isolated } from "../support/chromium.ts";

const walks = new URL("../support/console-walks.ts", import.meta.url);

test("by keyboard: find the sick engine, open a session, kill it, and see it stop", { timeout: 240_000 }, async () => {
  const seen = await isolated(walks, "killSickEngine");
  expect(seen).toMatchObject({
    urlAfterOpening: expect.not.stringContaining("token"),
    firstRow: expect.stringMatching(/^e3\b.*outlier/s),
    effect: expect.stringMatching(/Ends every shadow leg on e3 now.*launch pauses at 100%.*not touched/s),
    killsBeforeConfirming: [],
    legStates: ["open", "killed"],
    kills: [{ selector: { shadow: "next", engine: "e3" }, actor: "console", reason: "slow replies" }],
    killsAtLast: [],
    phases: ["running", "running", "running", "paused", "aborted"],
    failedCalls: 0,
    faults: [],
  });
  expect(seen.openOnOthers).toBeGreaterThan(0);
  expect(seen.configs.map((hash) => hash === seen.configs[0])).toEqual([true, false, true]);
});

test("every view shows markup as text, and says when it is empty or cut off", { timeout: 240_000 }, async () => {
  const { markup, texts, ...seen } = await isolated(walks, "visitEveryView");
  for (const view of ["launch", "engines", "latency", "sessions", "session", "runs", "report"]) {
    expect(texts[view], view).toContain(markup);
  }
  expect(texts).toMatchObject({
    "signed-out": expect.stringContaining("That token was refused"),
    empty: expect.stringContaining("No sessions in this period"),
    "no-session": expect.stringContaining("No stored session has that id"),
    "bad-link": expect.stringContaining("since is wrong"),
    "cut-off": expect.stringMatching(/does not answer.*out of date/),
  });
  expect(seen).toEqual({
    injected: 0,
    measureAfterReload: "Late frames",
    viewerIsTold: expect.stringContaining("may only read"),
    withoutToken: [401, 401, 401],
    faults: [],
  });
});
