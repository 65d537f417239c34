// Walks through the console, for isolated() to run. Each returns what it saw.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { reportRequest } from "../../analyzers/report/request.ts";
import { htmlReport } from "../../dashboards/bundles.ts";
import { reportOn } from "../../harness/admin/report.ts";
import { loadConfig } from "../../harness/config/load.ts";
import { saveRun } from "../../harness/drill/result.ts";
import { serve } from "../../harness/serve.ts";
import { DESPITE_A_BUSY_MACHINE, startStack } from "../../harness/simulation/stack.ts";
import { runLoad } from "../../load/run.ts";
import { loadSettings } from "../../load/settings.ts";
import { launchChromium, openPage } from "./chromium.ts";
import { BEGAN_AT, simulateCalls } from "./simulated-calls.ts";
import { batchOf, IDLE_ROUTES, NOW, scoped, scratchFolder, sessionId } from "./stored.ts";

const MARKUP = "<img src=x id=injected>";
const COPIED_CALLS = 12;
const VIEWER = "a-token-that-only-reads";

/** `faults` collects errors in the page, and requests to anywhere but the admin port. */
async function browse(link: string) {
  const page = await openPage(await launchChromium(), "about:blank");
  const faults: string[] = [];
  page.setDefaultTimeout(120_000);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => /Content Security/.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => request.url().startsWith(new URL(link).origin) || faults.push(request.url()));
  await page.setViewportSize({ width: 1280, height: 720 });
  await page.goto(link);

  /** Gives the page's text, once it has loaded. */
  async function look(name: string) {
    await page.waitForFunction(() => document.querySelector("main") && !document.querySelector("[aria-busy]"));
    const folder = process.env.UNDERSTUDY_SCREENSHOTS;
    for (const colorScheme of folder ? ["dark", "light"] : []) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: join(folder!, `${name}-${colorScheme}.png`), fullPage: true });
    }
    return page.locator("main").innerText();
  }
  return { page, faults, look };
}

export async function killSickEngine() {
  const { folder, remove } = scratchFolder();
  // It shows in every frame. A busy machine spoils most turns, so slow replies alone could take minutes to show.
  const sickness = { kind: "slow" as const, engines: ["e3"], queue: "600ms" };
  const stack = await startStack({
    folder,
    primary: { protocol: "openai-realtime", backend: { engine: "simulated", pool: { prefix: "p" } } },
    candidate: { protocol: "openai-live", backend: { engine: "simulated", pool: { min: 3 }, faults: [sickness] } },
    shadow: { name: "next", ramp: [{ percent: 100, hold: "1h" }], ...DESPITE_A_BUSY_MACHINE },
  });
  const { admin, controller } = stack.serving;
  const status = async () => (await admin.get<any>("/api/status")).shadows[0];
  const { page, faults, look } = await browse(admin.consoleLink);
  const press = (role: string, name: string | RegExp) => page.getByRole(role, { name }).first().press("Enter");
  const phases: string[] = [];
  async function confirm(verb: string, subject = "the launch of next") {
    await press("button", `${verb} ${subject}`);
    await page.getByRole("dialog").getByRole("button", { name: verb }).press("Enter");
    await page.getByRole("dialog").waitFor({ state: "detached" });
    phases.push((await status()).launch.phase);
  }
  await admin.post("/api/config/bless", {});
  await confirm("Start");

  const hangUp = new AbortController();
  const callers = { protocol: "openai-realtime", duration: "1h", rampUp: "2s", regions: ["us-east", "eu-west"] };
  const calling = [];
  const outlier = page.getByText("Engine e3 of next is an outlier");
  // A busy machine sheds shadow legs for good, so more calls make up for them.
  while (!(await outlier.isVisible())) {
    const sessions = COPIED_CALLS - (await status()).open;
    const settings = sessions > 0 && loadSettings.parse({ ...callers, sessions, url: stack.url });
    if (settings) calling.push(runLoad(settings, { signal: hangUp.signal }));
    await Promise.race([outlier.waitFor(), sleep(10_000)]);
  }
  const urlAfterOpening = page.url();
  await look("live-launch");
  await press("link", "Latency");
  await page.getByText("Stages of a frame").waitFor();
  await look("live-latency");

  await press("link", "Engines");
  const firstRow = await page
    .locator("tbody tr", { has: page.locator(".spark") })
    .first()
    .innerText();
  await look("live-engines");
  await press("link", /^e3$/);
  await page
    .getByRole("row", { name: / open$/ })
    .first()
    .getByRole("link")
    .press("Enter");
  await press("button", "Kill engine e3 of next");
  const effect = await page.getByRole("dialog").innerText();
  await look("live-confirm");
  const killsBeforeConfirming = controller.kills();
  await page.keyboard.type("slow replies");
  await page.keyboard.press("Enter");
  await page.getByText("Ended: killed").waitFor();
  const legStates = await page.locator("table").first().locator("td:nth-of-type(2)").allInnerTexts();
  await look("live-session");

  await press("link", "Engines");
  await page.getByRole("row", { name: /^e3 .* next \d+ 0 .* killed$/ }).waitFor();
  await press("link", "Launch");
  await confirm("Resume");
  await look("live-killed");
  const { kills } = await admin.get<any>("/api/status");
  const openOnOthers = (await status()).open;
  await confirm("Restore", "shadow=next engine=e3");
  await confirm("Pause");

  await stack.candidate.setFaults([{ kind: "config", engines: ["e2"], set: { model: "other" } }]);
  await page
    .getByText(/Engine config on e2: model is "other"/)
    .first()
    .waitFor();
  await look("live-drift");
  await press("link", "Engines");
  await page.getByText("drift", { exact: true }).waitFor();
  const configOf = (engine: string) =>
    page
      .getByRole("row", { name: new RegExp(`^${engine} `) })
      .locator("code")
      .innerText();
  const configs = await Promise.all(["e1", "e2", "e3"].map(configOf));
  await look("live-drifted-engines");
  await press("link", "Launch");
  await confirm("Abort");
  const killsAtLast = controller.kills();

  hangUp.abort();
  const failedCalls = (await Promise.all(calling)).reduce((sum, { sessions }) => sum + sessions.failed, 0);
  await stack.close();
  remove();
  const after = { kills, killsAtLast, phases, configs, openOnOthers, failedCalls };
  return { urlAfterOpening, firstRow, effect, killsBeforeConfirming, legStates, ...after, faults };
}

function markedCalls() {
  const region = (index: number) => ["us-east", "eu-west", MARKUP][index % 3];
  return batchOf((sink) => {
    simulateCalls(sink, {
      count: 60,
      startS: (index) => 30 * Math.sqrt(index),
      lengthS: () => 45,
      labels: (index, leg) => ({
        region: region(index),
        ...(leg === "next" && { step: "mv2k1.1.1", ...(index % 4 === 0 && { engine: MARKUP }) }),
      }),
      planted: (it) => ({
        network: it.region === MARKUP ? 90 : 0,
        ...(it.engine === MARKUP && { response: 700, late: 0.2 }),
      }),
    });
    const during = (ageMs: number) => ({ ...scoped(0, { leg: "next", engine: MARKUP }, BEGAN_AT + ageMs), ageMs });
    sink.event({ ...during(9000), kind: "tool_call", name: MARKUP, count: 1 });
    sink.event({ ...during(21_000), kind: "handoff", name: "", count: 1, durationMs: 420 });
  });
}

function saveResults(data: string) {
  const times = { detectMs: 1200, containMs: 1400, recoverMs: 900, limitMs: 10_000 };
  const drill = { name: "slow-engine", fault: MARKUP, state: "pass", ...times, framesSent: 9, framesLost: 0 } as const;
  const drills = [{ ...drill, callsFailed: 0, misses: [] }];
  saveRun(data, { id: "d1", startedAt: NOW, simulated: true, state: "pass", callers: 8, drills });
  const curve = [20, 40, 80].map((sessions) => ({
    sessions,
    frameP95Ms: sessions ** 2 / 20,
    responseP95Ms: 400 + sessions,
  }));
  const run = {
    ...{
      id: "r1",
      kind: "capacity",
      scenario: MARKUP,
      target: "ws://127.0.0.1:9001/",
      startedAt: NOW,
      verdict: "fail",
    },
    ...{
      sessions: { started: 80, failed: 1 },
      frames: { audible: 900, late: 12 },
      times: { response: { p95Ms: 480 } },
    },
    checks: [{ state: "fail", text: "1.3% of frames were late." }],
    capacity: { sessions: 40, stage: "queue", curve },
  };
  mkdirSync(join(data, "runs"));
  writeFileSync(join(data, "runs", "r1.json"), JSON.stringify(run));
}

export async function visitEveryView() {
  const { folder, remove } = scratchFolder();
  const admin = { listen: "127.0.0.1:0", tokens: { guest: { secret: VIEWER } } };
  const local = { listen: "127.0.0.1:0", admin, workers: 1, logLevel: "silent" };
  writeFileSync(join(folder, "understudy.yaml"), JSON.stringify({ ...local, routes: IDLE_ROUTES }));
  const config = loadConfig(join(folder, "understudy.yaml"));
  const serving = await serve(config);
  const { url } = serving.admin;
  serving.store.write(markedCalls());
  saveResults(config.data);
  await serving.controller.kill({ region: MARKUP }, { actor: MARKUP, reason: MARKUP });

  const { page, faults, look } = await browse(url);
  const texts: Record<string, string> = {};
  let injected = 0;
  async function visit(name: string, arrive: Promise<unknown>) {
    await arrive;
    texts[name] = await look(name);
    injected += await page.locator("#injected").count();
  }
  async function signIn(token: string) {
    await page.getByLabel("Admin token").fill(token);
    await page.keyboard.press("Enter");
  }
  await signIn("wrong");
  await visit("signed-out", page.getByRole("alert").waitFor());
  await signIn(VIEWER);
  await page.getByRole("button", { name: "Kill all" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Kill" }).click();
  const viewerIsTold = await page.getByRole("dialog").getByRole("alert").innerText();

  const views = {
    ...Object.fromEntries(["launch", "engines", "latency", "sessions", "runs"].map((view) => [view, view])),
    session: `session?id=${sessionId(0)}`,
    empty: "engines?since=5m",
    "no-session": "session?id=absent",
    "bad-link": "latency?since=soon",
  };
  for (const [name, view] of Object.entries(views)) {
    await visit(
      name,
      page.goto(`${url}/#/${view}`).then(() => page.reload()),
    );
  }
  await page.goto(`${url}/#/engines`);
  await page.getByRole("link", { name: "Late frames" }).click();
  await page.reload();
  const measureAfterReload = await page.getByLabel("Measure").locator("[aria-current=true]").innerText();
  const refusals = ["launch", "survey", "session"].map((name) => fetch(`${url}/api/console/${name}`));
  const withoutToken = (await Promise.all(refusals)).map(({ status }) => status);

  const html = await htmlReport(await reportOn(serving.store, config, reportRequest.parse({ plots: true }), true));
  await serving.close();
  await visit("cut-off", page.getByRole("alert").first().waitFor());
  await visit(
    "report",
    page.goto("about:blank").then(() => page.setContent(html)),
  );
  remove();
  return { markup: MARKUP, texts, injected, measureAfterReload, viewerIsTold, withoutToken, faults };
}
