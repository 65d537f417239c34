import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { hashCallId } from "../../../telemetry/call-hash.ts";
import { eraseRecordings } from "../../../telemetry/recordings/folder.ts";
import { startDialectBackend } from "../../support/dialect-backend.ts";
import { call, eventually, liveCall, speak, tone } from "../../support/peers.ts";
import { recorded, scratchFolder } from "../../support/recorded.ts";
import { startMirror } from "../../support/router.ts";

const ALL = { percent: 100, keep: "audio" };

async function recorder(recording, config = {}) {
  const data = scratchFolder();
  const mirror = await startMirror({ data, recording, ...config });
  /** All that is on disk once the router has closed. */
  const kept = () => mirror.router.close().then(() => recorded(data));
  const onDisk = (count) => eventually(async () => expect(await recorded(data)).toHaveLength(count));
  return { ...mirror, data, kept, onDisk };
}

async function wholeCall({ url, records }, headers = {}) {
  const before = records.session.length;
  const caller = await liveCall(url, { headers });
  speak(caller, tone(20));
  caller.socket.close(1000);
  await eventually(() => expect(records.session).toHaveLength(before + 1));
}

const soundOf = (entries, speaker) =>
  Buffer.concat(entries.flatMap(({ from, audio }) => (from === speaker && audio ? Buffer.from(audio, "base64") : [])));

test("nothing is recorded by default", async () => {
  const router = await recorder(undefined);
  await wholeCall(router);
  expect(await router.kept()).toEqual([]);
});

test("a recording holds the caller's audio unchanged, its version and its end, for its owner alone", async () => {
  const router = await recorder(ALL);
  await wholeCall(router, { "x-call-id": "call-7", "x-client-region": "eu" });
  const [{ header, entries, path, text }] = await router.kept();
  expect(header).toMatchObject({ version: 1, callHash: hashCallId("key", "call-7"), labels: { region: "eu" } });
  expect(soundOf(entries, "caller").equals(tone(20))).toBe(true);
  expect(entries.at(-1).end).toBe("closed");
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(text).not.toMatch(/call-7|127\.0\.0\.1|live_1/);
});

async function toolCall(keep) {
  const primary = await startDialectBackend("openai-realtime");
  const router = await recorder(
    { percent: 100, keep },
    { primary, route: { protocol: "openai-realtime", shadows: [] } },
  );
  const headers = { authorization: "Bearer SECRET0123456789", cookie: "sid=SECRETcookie0123" };
  const caller = await call(`${router.url}/v1/realtime?api_key=SECRETquery01234`, { headers });
  const tools = [
    { type: "mcp", server_url: "https://tools.example", authorization: "SECRET1" },
    { type: "function", name: "login", parameters: { properties: { password: { type: "string" } } } },
  ];
  const instructions = "PRIVATE. Use SECRET0123456789, SECRETcookie0123, SECRETquery01234 or sk-SECRET0123456789abc.";
  caller.send({ type: "session.update", session: { type: "realtime", instructions, tools } });
  await eventually(() => expect(caller.events("session.updated")).toHaveLength(1));
  (await primary.peer()).say(
    { kind: "reply_started" },
    { kind: "transcript", speaker: "agent", text: "SECRET words", final: false },
    { kind: "error", code: "oops", message: "Bad key SECRET2", quota: false },
    { kind: "tool_call", callId: "c1", name: "login", arguments: '{"user":"PRIVATE","password":"SECRET \\" SECRET3"}' },
    { kind: "reply_done", interrupted: false },
  );
  await eventually(() => expect(caller.events("response.done")).toHaveLength(1));
  const nested = JSON.stringify({ apiKey: "SECRET4" });
  const output = JSON.stringify({
    name: "PRIVATE",
    access_token: "SECRET5",
    passcode: 987654321,
    nested,
    url: "https://u:SECRET6@h/?token=SECRET7&a=1",
  });
  caller.send({ type: "conversation.item.create", item: { type: "function_call_output", call_id: "c1", output } });
  speak(caller, tone(20), "input_audio_buffer.append");
  caller.socket.close(1000);
  await eventually(() => expect(router.records.session).toHaveLength(1));
  return (await router.kept())[0];
}

test("secrets are removed from settings, tool calls and results, which stay valid JSON", async () => {
  const { text, entries } = await toolCall("audio");
  const event = (kind) => entries.find((entry) => entry.event?.kind === kind).event;
  expect(text).not.toMatch(/SECRET|987654321/);
  expect(JSON.parse(event("tool_call").arguments)).toEqual({ user: "PRIVATE", password: "[removed]" });
  expect(JSON.parse(event("tool_result").output)).toMatchObject({ name: "PRIVATE", passcode: "[removed]" });
  expect(event("update").settings.tools).toMatchObject([
    { parameters: { properties: { password: { type: "string" } } } },
  ]);
});

test("a timing-only recording keeps the steps and who spoke when, and no content", async () => {
  const { text, entries } = await toolCall("timing");
  expect(text).not.toMatch(/SECRET|PRIVATE|"audio"|password/);
  const steps = entries.flatMap(({ event }) => event?.kind ?? []);
  expect(steps).toEqual(expect.arrayContaining(["ready", "update", "updated", "tool_call", "tool_result"]));
  expect(entries.map(({ speech }) => speech ?? "").join("")).toMatch(/^[01]1{19}$/);
});

test("the recording's rules and a shadow's both fail closed", async () => {
  const attributes = { consent: { header: "x-consent" } };
  const router = await recorder(
    { ...ALL, exclude: { region: "eu" } },
    { attributes, next: { include: { consent: "yes" } } },
  );
  await wholeCall(router, { "x-client-region": "us" });
  await wholeCall(router, { "x-client-region": "us", "x-consent": "no" });
  await wholeCall(router, { "x-client-region": "eu", "x-consent": "yes" });
  await wholeCall(router, { "x-consent": "yes" });
  await wholeCall(router, { "x-client-region": "in", "x-consent": "yes" });
  expect((await router.kept()).map(({ header }) => header.labels.region)).toEqual(["in"]);
});

test("a call whose consent is withdrawn is erased, and not recorded when it reconnects", async () => {
  const router = await recorder(ALL);
  const [leaving] = await Promise.all(["a", "b"].map((id) => liveCall(router.url, { headers: { "x-call-id": id } })));
  await router.onDisk(2);
  router.router.endShadowing([hashCallId("key", "a")]);
  speak(leaving, tone(20));
  await wholeCall(router, { "x-call-id": "a" });
  expect((await router.kept()).map(({ header }) => header.callHash)).toEqual([hashCallId("key", "b")]);
});

test("a recording that another process erases in mid-call does not come back", async () => {
  const router = await recorder(ALL);
  const caller = await liveCall(router.url, { headers: { "x-call-id": "a" } });
  await router.onDisk(1);
  expect(await eraseRecordings(router.data, ["", "other"])).toBe(0);
  expect(await eraseRecordings(router.data, [hashCallId("key", "a")])).toBe(1);
  speak(caller, tone(20));
  expect(await router.kept()).toEqual([]);
});

test.each([{}, { feature: "recording" }])("the kill %j stops recording", async (kill) => {
  const router = await recorder(ALL);
  await liveCall(router.url);
  await router.onDisk(1);
  router.router.setPolicy({ shares: router.shares, kills: [kill] });
  await wholeCall(router);
  expect((await router.kept()).map(({ entries }) => entries.at(-1).end)).toEqual(["killed"]);
});

test("a recording stops at its limit, and a disk that fails costs the caller nothing", async () => {
  const small = await recorder({ ...ALL, maxMiB: 0.02 });
  await wholeCall(small);
  const [{ entries, text }] = await small.kept();
  expect(entries.at(-1).end).toBe("too_long");
  expect(text.length).toBeLessThan(12_000);

  const broken = await recorder(ALL);
  writeFileSync(join(broken.data, "recordings"), "not a folder");
  await wholeCall(broken);
  expect((await broken.primary.peer()).sound().equals(tone(20))).toBe(true);
  expect(await broken.ended("primary")).toMatchObject({ end: "closed", framesIn: 20 });
});

test("a phone call's ids and custom parameters are not recorded", async () => {
  const router = await recorder(ALL, { route: { protocol: "twilio", shadows: [] } });
  const caller = await call(router.url);
  const start = { streamSid: "MZSECRET", callSid: "CASECRET", customParameters: { from: "SECRET" } };
  caller.send({ event: "start", streamSid: "MZSECRET", start });
  caller.send({ event: "media", streamSid: "MZSECRET", media: { payload: Buffer.alloc(160, 7).toString("base64") } });
  caller.socket.close(1000);
  await router.ended("primary");
  const [{ text, entries }] = await router.kept();
  expect(text).not.toContain("SECRET");
  expect(soundOf(entries, "caller")).toEqual(Buffer.alloc(160, 7));
});

test("a call that the policy lists as withdrawn, as after a restart, is not kept", async () => {
  const router = await recorder(ALL);
  await liveCall(router.url, { headers: { "x-call-id": "a" } });
  await router.onDisk(1);
  router.router.setPolicy({
    shares: router.shares,
    kills: [],
    withdrawn: ["a", "b"].map((id) => hashCallId("key", id)),
  });
  await wholeCall(router, { "x-call-id": "b" });
  expect(await router.kept()).toEqual([]);
});
