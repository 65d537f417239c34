import { readdirSync, readFileSync } from "node:fs";
import { expect, test, vi } from "vitest";
import type { App } from "../../../pipeline/app/call.ts";
import { applicationModule, openCall, scratchDir, testApp } from "../../support/app.ts";

const eventually = (check: () => unknown) => vi.waitFor(check, { timeout: 20_000, interval: 20 });
const notesIn = (path: string) =>
  readFileSync(path, "utf8")
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));

async function replaced(app: App, pid: number | undefined) {
  await eventually(() => expect([pid, undefined]).not.toContain(app.pid));
}

const SHOP = `{
  tools: {
    buy: { description: "", parameters: z.object({}), effects: true, match: (r) => r === "buy" ? {} : undefined,
           warm: () => note("warmed"), run: () => (note("bought"), "Bought.") },
    wait: { description: "", parameters: z.object({}), effects: false, match: (r) => r === "wait" ? {} : undefined,
            run: (_, { signal }) => new Promise(() => { note("waiting"); signal.onabort = () => note("aborted"); }) },
  },
  sink: { turn: (turn) => note(turn.text) },
}`;

test("answers through real tools, and speaks when a timer ends", async () => {
  const { ask, announced } = openCall(await testApp());
  expect(await ask("what is six times seven")).toBe("The answer is 42.");
  expect(await ask("what is one divided by zero")).toBe("That has no answer.");
  expect(await ask("what time is it")).toMatch(/^It is \d+:\d\d [AP]M\.$/);
  expect(await ask("what is my locker")).toBe("You have not told me that.");
  expect(await ask("remember that my locker is twelve")).toBe("I will remember that your locker is twelve.");
  expect(await ask("what is my locker")).toBe("Your locker is twelve.");
  expect(await ask("sing a song")).toMatch(/^Sorry/);
  expect(await ask("set a timer for one second")).toBe("The timer is set for 1 second.");
  await eventually(() => expect(announced).toEqual(["Your timer for 1 second is done."]));
});

test("a killed server fails what was in flight, and the next has the facts, timers, turns and state", async () => {
  const { module, notes } = applicationModule(SHOP);
  const app = await testApp({ module, turns: { idle: "1h" } });
  const { call, ask, announced } = openCall(app);
  call.save({ place: 7 });
  call.transcript({ speaker: "user", text: "before", startMs: 0, endMs: 300 });
  await ask("remember that my locker is twelve");
  await ask("set a timer for one second");
  const waiting = ask("wait");
  const { pid } = app;
  process.kill(pid!, "SIGKILL");
  expect(await waiting).toBe("failed");

  await replaced(app, pid);
  expect(await ask("what is my locker")).toBe("Your locker is twelve.");
  expect((await app.load("call-1"))?.state).toEqual({ place: 7 });
  await eventually(() => expect(announced).toHaveLength(1));
  call.transcript({ speaker: "user", text: "and after", startMs: 300, endMs: 600 });
  await app.close();
  expect(notesIn(notes)).toContain("before and after");
});

test("a frozen server is replaced before its queue passes the bound", async () => {
  const app = await testApp({ hangTimeout: "1h" });
  const { call, ask } = openCall(app);
  const { pid } = app;
  process.kill(pid!, "SIGSTOP");
  for (let count = 0; count < 40; count++) call.save("x".repeat(1 << 20));
  await replaced(app, pid);
  expect(await ask("one plus one")).toBe("The answer is 2.");
});

test("a hung server is replaced", async () => {
  const app = await testApp({ hangTimeout: "4s" });
  const { pid } = app;
  process.kill(pid!, "SIGSTOP");
  expect(await openCall(app).ask("one plus one")).toBe("failed");
  await replaced(app, pid);
});

test("a slow tool delays only its own result, and is aborted when that goes stale", async () => {
  const { module, notes } = applicationModule(SHOP);
  const { call, ask } = openCall(await testApp({ module }));
  const slow = call.delegate("wait");
  expect(await ask("two plus two")).toBe("The answer is 4.");
  await eventually(() => expect(notesIn(notes)).toContain("waiting"));
  slow.cancel();
  expect(await slow.outcome).toEqual({ status: "stale" });
  await eventually(() => expect(notesIn(notes)).toContain("aborted"));
});

test("a guess has effects only once it is confirmed", async () => {
  const { module, notes } = applicationModule(SHOP);
  const { call, ask } = openCall(await testApp({ module }));
  expect(await call.delegate("one plus one", { speculative: true }).outcome).toMatchObject({ status: "answered" });
  const [wrong, right] = [call.delegate("buy", { speculative: true }), call.delegate("buy", { speculative: true })];
  await ask("hello");
  wrong.cancel();
  await ask("hello");
  expect(notesIn(notes)).toEqual(["warmed"]);
  right.confirm();
  expect(await right.outcome).toMatchObject({ text: "Bought." });
  expect(notesIn(notes)).toEqual(["warmed", "bought"]);
});

test("a shadow runs no tool with effects, and saves nothing", async () => {
  const { module, notes } = applicationModule(SHOP);
  const stateDir = scratchDir();
  const app = await testApp({ module, stateDir });
  const { call, ask } = openCall(app, { shadow: true });
  call.save({ place: 1 });
  call.transcript({ speaker: "user", text: "a secret", startMs: 0, endMs: 300 });
  expect(await ask("buy")).toBe("Done.");
  expect(await ask("two plus two")).toBe("The answer is 4.");
  call.close();
  expect(await app.load("call-1")).toBeUndefined();
  await app.close();
  expect([notesIn(notes), readdirSync(stateDir)]).toEqual([[], []]);
});

test("a call resumes from disk in a new server, whatever its id looks like", async () => {
  const [stateDir, id] = [scratchDir(), "../a/b"];
  const first = await testApp({ stateDir });
  const before = openCall(first, { id });
  before.call.save({ place: 3 });
  await before.ask("my name is Ada");
  await first.close();

  const second = await testApp({ stateDir });
  const saved = await second.load(id);
  expect(saved?.state).toEqual({ place: 3 });
  expect(await openCall(second, { id, memory: saved!.memory }).ask("what is my name")).toBe("Your name is ada.");
  await second.close();

  expect(await (await testApp({ stateDir, keepState: "1ms" })).load(id)).toBeUndefined();
  expect(readdirSync(stateDir)).toEqual([]);
});

test("the client runs its own functions, and can take delegations itself", async () => {
  const app = await testApp();
  const parameters = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };
  const { call, ask, functionCalls, delegated } = openCall(app, { functions: [{ name: "get_weather", parameters }] });
  const answer = ask("What is the weather in Paris?");
  await eventually(() => expect(functionCalls).toMatchObject([{ name: "get_weather", arguments: '{"city":"Paris"}' }]));
  expect(call.clientResult("call_unknown", "Rain.")).toBe(false);
  expect(call.clientResult(functionCalls[0].callId, "Sunny.")).toBe(true);
  expect(await answer).toBe("Sunny.");

  call.update({ clientDelegation: true });
  const [stale, fresh] = [call.delegate("one", { speculative: true }), call.delegate("two", { speculative: true })];
  stale.cancel();
  fresh.confirm();
  expect(delegated).toEqual([fresh.id]);
  expect(call.clientResult(stale.id, "Too late.")).toBe(false);
  call.clientResult(fresh.id, "From the client.");
  expect(await fresh.outcome).toMatchObject({ text: "From the client." });
});

test("the example application's policy refuses what is out of stock", async () => {
  const { ask } = openCall(await testApp({ module: "examples/application.mjs" }));
  for (let cup = 0; cup < 3; cup++) expect(await ask("order a tea")).toBe("Your tea is on its way.");
  expect(await ask("order a tea")).toBe("Sorry, we are out of tea.");
  expect(await ask("how much coffee is there")).toBe("We have 12 cups of coffee left.");
});

test("a bad application is refused with its cause", async () => {
  await expect(testApp({ module: "no-such.mjs" })).rejects.toThrow(/Cannot load the application module no-such.mjs/);
  const { module } = applicationModule(`{ tools: { a: { description: "", parameters: z.object({}), run() {} } } }`);
  await expect(testApp({ module })).rejects.toThrow(/changes nothing.*tools\.a\.effects/s);
  await expect(testApp({ delegation: { tools: ["clock"] } })).rejects.toThrow(/"clock".*Choose from: get_time/);
});
