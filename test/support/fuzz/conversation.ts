// A call that uses every kind of neutral event, and the parts of a router that take events, without its sockets.
import { setImmediate } from "node:timers/promises";
import { PCM_24K } from "../../../media/audio/format.ts";
import { VirtualClock } from "../../../media/clock.ts";
import { Guard } from "../../../media/dialects/guard/guard.ts";
import { Router } from "../../../shadow/router/router.ts";
import { routerSettings } from "../../../shadow/router/settings.ts";
import { meterSettings } from "../../../telemetry/meters/settings.ts";
import { Collector } from "../../../telemetry/metrics/collector.ts";
import { Batcher } from "../../../telemetry/store/batch.ts";

const formats = { inputFormat: PCM_24K, outputFormat: PCM_24K };
export const TOOLS = [{ name: "weather", description: "Today's", parameters: { type: "object", properties: {} } }];
const history = [{ role: "user", text: "Hello" }];
const settings = { instructions: "Be brief.", tools: TOOLS, toolChoice: "auto", voice: "marin", history, ...formats };
export const TOOL_CALL = { kind: "tool_call", callId: "call_1", name: "weather", arguments: '{"city":"Oslo"}' };
export const TOOL_RESULT = { kind: "tool_result", callId: "call_1", name: "weather", output: '{"rain":true}' };
const usage = { seconds: 1, contextRatio: 0.5, inputTokens: 3, outputTokens: 4 };

/** `in` is from the caller. */
export const CONVERSATION: ["in" | "out", any][] = [
  ["in", { kind: "start", settings }],
  ["out", { kind: "ready", settings, sessionId: "s1", ...formats }],
  ["in", { kind: "update", settings: { ...settings, instructions: "Be kind." }, eventId: "e1" }],
  ["out", { kind: "updated", settings, ...formats }],
  ["in", { kind: "audio" }],
  ["out", { kind: "speech_started", atMs: 0 }],
  ["out", { kind: "speech_stopped", atMs: 20 }],
  ["in", { kind: "commit" }],
  ["in", { kind: "text", role: "user", text: "Any rain?", itemId: "i1" }],
  ["in", { kind: "respond", settings: { instructions: "Answer.", tools: TOOLS } }],
  ["out", { kind: "reply_started" }],
  ["out", { kind: "delegation", delegationId: "d1", target: "client", atMs: 20 }],
  ["in", { kind: "context", channel: "commentary", text: "One moment.", delegationId: "d1" }],
  ["out", TOOL_CALL],
  ["in", TOOL_RESULT],
  ["out", { kind: "audio" }],
  ["out", { kind: "mark", name: "m1" }],
  ["in", { kind: "played", name: "m1" }],
  ["out", { kind: "transcript", speaker: "agent", text: "Yes.", final: false, startMs: 0, endMs: 20 }],
  ["in", { kind: "truncate", itemId: "i1", audioEndMs: 10 }],
  ["in", { kind: "mute", muted: true }],
  ["in", { kind: "cancel" }],
  ["out", { kind: "reply_done", interrupted: true, usage }],
  ["out", { kind: "usage", ...usage }],
  ["out", { kind: "error", code: "oops", message: "Oops.", quota: false }],
  ["in", { kind: "close" }],
  ["out", { kind: "closed", reason: "close_requested", usage }],
];

const ignore = () => {};

/** A guard that writes out all that it would send. */
export function guardOf(from, to) {
  const send = (message) => void to.serialize(message);
  const open = (messages) => messages.forEach(send);
  const port = { open, send, ready: ignore, dropped: ignore, toolAnswered: ignore, untranslated: ignore };
  return new Guard({ from, to, overlay: {}, port });
}

/** `settle` runs its clock, and throws what the router contained meanwhile. */
export function quietRouter(routes) {
  const [clock, sink, contained] = [new VirtualClock(), new Batcher(), []];
  const log = { debug: ignore, warn: ignore, error: ({ err }) => contained.push(err) };
  const places = { claim: async () => true, release: ignore };
  const router = new Router(
    { settings: routerSettings.parse({ routes }), meters: meterSettings.parse({}), configHash: "", callKey: "key" },
    { clock, log, sink, places, metrics: new Collector(), utilization: () => 0 } as any,
  );
  let host;
  router.addEntrance((given) => ((host = given), {}));
  async function settle(ms) {
    await setImmediate();
    clock.advance(ms);
    sink.take();
    if (contained.length > 0) throw contained.splice(0)[0];
  }
  return { host, clock, settle };
}
