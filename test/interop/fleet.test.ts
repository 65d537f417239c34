// Three routers and a three-node NATS cluster. The tests share them and run in order, since starting them is slow.
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "@nats-io/transport-node";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { Rig, settled, waitFor } from "../support/fleet.ts";

vi.setConfig({ testTimeout: 120_000, hookTimeout: 120_000 });

/** These calls hold no speech, so setups alone are judged. */
const UNUSED = ["response", "responseTail", "unanswered", "lateFrames", "errors", "abnormalCloses", "quota"];
const gates = { ...Object.fromEntries(UNUSED.map((gate) => [gate, { enabled: false }])), failedSetups: { margin: 60 } };
const step = { percent: 100, hold: "100ms", sessions: 12 };

const rig = new Rig();
let nodes, routers, fixed, capped, start;

beforeAll(async () => {
  nodes = await rig.nats(3);
  [fixed, capped] = await Promise.all([rig.backend(), rig.backend()]);
  const candidate = await rig.backend();
  const shadows = {
    fixed: { url: fixed.url, percent: 100 },
    capped: { url: capped.url, percent: 100, maxSessions: 4 },
    next: { url: candidate.url, ramp: [step, { ...step, approval: true }], judge: { gates } },
    costly: { url: candidate.url, ramp: [{ percent: 100 }], launch: { budgetMinutes: 0.03 } },
  };
  start = async (name) => {
    const [cable, { url }] = await Promise.all([rig.cable(nodes), rig.backend()]);
    const routes = Object.entries(shadows).map(([shadow, settings]) => ({
      name: `to-${shadow}`,
      path: `/${shadow}`,
      protocol: "openai-live",
      primary: { url },
      shadows: [{ name: shadow, ...settings }],
    }));
    const fleet = { servers: cable.servers, lease: "6s" };
    return { ...(await rig.router(name, { site: `site-${name}`, routes, fleet })), cable };
  };
  routers = await Promise.all(["a", "b", "c"].map(start));
});
afterAll(() => rig.close());

const callEach = (shadow, some = routers) => Promise.all(some.map(({ url }) => rig.call(`${url}/${shadow}`)));
const launchAt = async ({ status }, shadow) => (await status()).shadows.find(({ name }) => name === shadow).launch;
const killsAt = async ({ status }) => (await status()).kills.map(({ selector }) => selector);

async function roles() {
  const leader = await settled(routers);
  return [leader, ...routers.filter((router) => router !== leader)];
}

async function hangUpWithNothingLost(calls) {
  await waitFor(() => calls.every(({ answered }) => answered > 0));
  expect(await Promise.all(calls.map(({ hangUp }) => hangUp()))).toEqual(calls.map(() => 0));
}

/** A loaded machine may shed a shadow, so calls are made until enough are being copied. */
async function copiedCalls(some = routers) {
  const calls = [];
  for (const router of some) {
    const copying = async () => (await router.status()).shadows[0].open > 0;
    await waitFor(async () => (await copying()) || (calls.push(...(await callEach("fixed", [router]))), sleep(200)));
  }
  return calls;
}

test("a kill at any router ends the shadow legs of all, and says who confirmed it", async () => {
  const [, one, other] = await roles();
  const calls = await copiedCalls();
  const confirmers = async () => /Confirmed by: (.*)\./.exec(await one.command("kill shadow=fixed"))[1].split(", ");
  await waitFor(async () => (await confirmers()).toSorted().join() === "a,b,c");
  await waitFor(() => fixed.open() === 0);
  // A router that did not ask learns who obeys from the next heartbeats.
  await waitFor(async () => (await other.command("status")).match(/kills confirmed/g)?.length === 3);
  expect(await other.command("status")).toMatch(/: controller, site site-.*Kills +shadow=fixed/s);

  expect(await other.admin.post("/api/restore", { selector: {} })).toMatchObject({ lifted: ["shadow=fixed"] });
  await waitFor(async () => (await killsAt(one)).length === 0);
  await waitFor(() =>
    /"action":"kill".*"action":"restore"/s.test(readFileSync(join(other.data, "audit.jsonl"), "utf8")),
  );
  await hangUpWithNothingLost(calls);
});

test("a cap holds across routers, and places come free again", async () => {
  await settled(routers);
  const calls = (await Promise.all([1, 2, 3].map(() => callEach("capped")))).flat();
  await waitFor(async () => {
    const texts = await Promise.all(routers.map(async ({ admin }) => (await fetch(`${admin.url}/metrics`)).text()));
    const counts = [...texts.join().matchAll(/sampling_decisions_total.*leg="capped".* (\d+)/g)];
    return counts.reduce((sum, [, count]) => sum + Number(count), 0) === 9;
  });
  expect(capped.open()).toBeLessThanOrEqual(4);
  await hangUpWithNothingLost(calls.splice(0));
  await waitFor(() => capped.open() === 0);
  await waitFor(async () => capped.open() >= 4 || (calls.push(...(await callEach("capped"))), sleep(300)));
  expect(capped.open()).toBe(4);
  await hangUpWithNothingLost(calls);
});

test("a budget is spent by the calls of other routers, whose records stay where they were made", async () => {
  const [leader, ...others] = await roles();
  const overheard = [];
  const listener = await connect({ servers: nodes[0].url });
  listener.subscribe("understudy.>", { callback: (_, message) => void overheard.push(message.string()) });
  await others[0].admin.post("/api/shadows/costly/start");
  const calls = await callEach("costly", others);
  await waitFor(async () => (await launchAt(others[1], "costly")).phase === "out_of_budget");
  await hangUpWithNothingLost(calls);
  await waitFor(() => overheard.some((text) => text.includes('["sessions",')));
  await listener.close();
  expect(overheard.join()).not.toMatch(/callHash|127\.0\.0\.1:\d+\/|"frames"|AAAAAAAA/);
  const sql = "SELECT DISTINCT site FROM legs";
  expect((await leader.admin.post("/api/sql", { sql })).text.match(/site-./g)).toEqual([`site-${leader.name}`]);
});

test("withdrawing a call at one router ends its copy at another", async () => {
  const [, one, other] = await roles();
  const calls = await copiedCalls([one]);
  const sql = "SELECT session FROM events WHERE kind = 'open' AND leg = 'fixed' ORDER BY at DESC LIMIT 1";
  await waitFor(async () => {
    const [id] = /[\da-f]{16}/.exec((await one.admin.post("/api/sql", { sql })).text) ?? [];
    return id && (await other.admin.post("/api/end-shadowing", { id })).legsEnded === 1;
  });
  await hangUpWithNothingLost(calls);
});

test("`forget` at one router erases a call from the local stores of all, given a session that only another knows", async () => {
  const [leader, one, other] = await roles();
  const rows = async ({ admin }, sql) => (await admin.post("/api/sql", { sql })).text.match(/\b[\da-f]{16}\b/g) ?? [];
  const calls = await Promise.all([one, other].map(({ url }) => rig.call(`${url}/next`, { "x-call-id": "call-9" })));
  await hangUpWithNothingLost(calls);
  const ofCall = "SELECT session FROM sessions WHERE route = 'to-next'";
  const [session] = await waitFor(
    async () => (await rows(other, ofCall)).length > 0 && (await rows(one, ofCall)).length > 0 && rows(one, ofCall),
  );

  expect(await leader.command(`forget ${session}`)).toContain("the records of 2 sessions");
  for (const router of [one, other]) expect(await rows(router, ofCall)).toEqual([]);
  expect(await rows(one, "SELECT session FROM sessions")).not.toEqual([]);
});

test("a blessing made at one router holds at all, and drift on any one blocks a launch", async () => {
  const [leader, one] = await roles();
  await one.admin.post("/api/config/bless", { shadow: "next", reason: "soaked" });
  await waitFor(() => readdirSync(leader.data).includes("known-good"));
  expect(await leader.admin.post("/api/config/check", { shadow: "next" })).toMatchObject({
    shadows: [{ state: "pass", blessed: { reason: "soaked" } }],
  });

  await one.reload({ limits: { maxConnections: 77 } });
  await expect(one.admin.post("/api/shadows/next/start")).rejects.toThrow(/On .: Launch config: limits.maxConn/);
  await one.reload({});
});

test("a router that is cut off stops shadowing, can be killed, and obeys the kills that it missed", async () => {
  const [leader, , lone] = await roles();
  const calls = await copiedCalls([lone]);
  lone.cable.cut();
  const { routers: told } = await leader.admin.post("/api/kill", { selector: { shadow: "fixed" } });
  expect(told).toContainEqual({ name: lone.name, confirmed: false });
  await waitFor(() => fixed.open() === 0);
  expect(await killsAt(lone)).toEqual([]);
  expect((await lone.status()).alerts.join()).toContain("hears no controller");
  expect((await leader.status()).alerts.join()).toContain(`not confirmed the kills: ${lone.name}`);
  const killing = lone.cli("kill region=mars");
  expect(await once(killing.child, "close")).toEqual([3, null]);
  expect(killing.output).toMatch(/Killed region=mars.*NOT confirmed by.*not stored this yet/s);
  expect(await leader.command("forget call-10")).toMatch(new RegExp(`Not finished.*Router ${lone.name} did not`, "s"));
  await expect(lone.admin.get("/api/shadows/next/verdict")).rejects.toMatchObject({ code: "no_controller" });
  await expect(lone.admin.post("/api/shadows/next/start")).rejects.toMatchObject({ code: "no_controller" });

  lone.cable.mend();
  fixed.lastFrameMs = 0;
  await waitFor(
    async () => (
      calls.push(...(await callEach("fixed", [lone]))),
      await sleep(100),
      (await lone.status()).fleet.controller
    ),
  );
  await settled(routers);
  expect(fixed.lastFrameMs).toBe(0);
  for (const router of routers) expect(await killsAt(router)).toEqual([{ shadow: "fixed" }, { region: "mars" }]);
  await lone.admin.post("/api/restore", { selector: {} });
  await hangUpWithNothingLost(calls);
});

/** Short calls through these routers alone, until the launch is in this phase. */
function callUntil(some, phase) {
  return waitFor(async () => {
    const calls = (await Promise.all([1, 2].map(() => callEach("next", some)))).flat();
    await sleep(150);
    await hangUpWithNothingLost(calls);
    return (await launchAt(some[0], "next")).phase === phase;
  });
}

test("a launch is judged on the evidence of other routers, and goes on when the controller's machine is lost", async () => {
  const [leader, ...others] = await roles();
  await others[0].admin.post("/api/shadows/next/start");
  await callUntil(others, "awaiting_approval");
  await others[1].admin.post("/api/shadows/next/approve");
  // Any change stores the whole state, and warns if that was slow.
  await waitFor(async () => (await leader.admin.post("/api/restore", { selector: {} })).warnings.length === 0);
  const { id } = await launchAt(leader, "next");

  const calls = await callEach("fixed", others);
  const waiting = others[1].cli("launch wait next");
  await waitFor(() => waiting.output.includes("Step 2"));
  await leader.serve.crash();
  await callUntil(others, "passed");
  expect(await waiting.exited).toEqual([0, null]);
  expect(await launchAt(others[1], "next")).toMatchObject({ id, step: 2, result: "pass" });
  await hangUpWithNothingLost(calls);
  routers = [...others, await start(leader.name)];
});

test("losing a NATS node, then all of NATS, costs no frame, and a kill made meanwhile stops the launch", async () => {
  const [, one] = await roles();
  await one.admin.post("/api/shadows/next/start");
  const calls = await copiedCalls();
  await nodes[0].crash();
  await settled(routers);
  await Promise.all([nodes[1].crash(), nodes[2].crash()]);
  await waitFor(() => fixed.open() === 0);
  await one.admin.post("/api/kill", { selector: { shadow: "next" } });

  await Promise.all(nodes.map((node) => node.start()));
  await settled(routers);
  for (const router of routers) await waitFor(async () => (await launchAt(router, "next")).phase === "killed");
  calls.push(...(await copiedCalls()));
  await hangUpWithNothingLost(calls);
});

test("a draining controller hands over at once, and leaves the fleet with its last call", async () => {
  const [leader, ...others] = await roles();
  const calls = await callEach("fixed", [leader]);
  leader.serve.child.kill("SIGTERM");
  await settled(others);
  await waitFor(async () => (await leader.status()).fleet.controller !== leader.name);
  await hangUpWithNothingLost(calls);
  expect(await leader.serve.exited).toEqual([0, null]);
  await waitFor(async () => (await others[0].status()).fleet.routers.length === 2);
});
