// The fuzz target for dialects: a whole call in each, damaged, through the meters, a guard and a client.
import { DialectClient } from "../../../media/dialects/client.ts";
import { audioMessage } from "../../../media/dialects/common.ts";
import { isShallow } from "../../../media/dialects/fields.ts";
import { writeTimingEvent } from "../../../media/dialects/timing-event.ts";
import { isObject, parseObject } from "../../../media/json.ts";
import { decode } from "../../../shadow/router/decode.ts";
import { LARGE_BYTES } from "../../../shadow/router/inbox.ts";
import { Observer } from "../../../shadow/router/observer.ts";
import { dialectFor, PROTOCOLS, toneIn } from "../bots.ts";
import { OPENINGS } from "../planted.ts";
import { CONVERSATION, guardOf, quietRouter } from "./conversation.ts";
import type { Mutator } from "./mutate.ts";

const events = [{ kind: "handoff" as const, durationMs: 5, framesMissed: 1, parts: { prefill: 2 } }];
const TIMING = writeTimingEvent({ engine: "e1", firstFrame: 0, queueMs: [1], inferenceMs: [2], events });

function wireOf(name, protocol) {
  const dialect = dialectFor(protocol);
  // The example module has no server side.
  const encoders = { in: dialect.clientEncoder(), out: protocol.moduleFile ? undefined : dialect.serverEncoder() };
  const written = (message) =>
    Buffer.from(isObject(message) && !Buffer.isBuffer(message) ? JSON.stringify(message) : message);
  const wire = [
    ...OPENINGS[name].map((message) => ({ direction: "in", payload: written(message) })),
    ...CONVERSATION.flatMap(([direction, event]) => {
      const encoder = encoders[direction];
      if (!encoder) return [];
      const [frame] = toneIn(direction === "in" ? dialect.formats[0] : dialect.outputFormat, 20);
      const payloads =
        event.kind === "audio" ? [audioMessage(encoder, frame)] : encoder.encode(event).map(dialect.serialize);
      return payloads.map((payload) => ({ direction, payload }));
    }),
  ];
  for (const encoder of Object.values(encoders)) encoder?.close?.();
  return { dialect, wire: wire.toSpliced(-1, 0, { direction: "out", payload: Buffer.from(TIMING) }) };
}

function damage(fuzzer: Mutator, dialect, payload, others) {
  const object = parseObject(String(payload));
  if (object && fuzzer.below(5) > 0) return Buffer.from(fuzzer.json(object, others.length > 0 ? others : undefined));
  // Pipecat carries JSON inside its protobuf frames.
  const inner = !object && dialect.name === "pipecat" && dialect.parse(payload)?.message;
  const message = inner && parseObject(fuzzer.json(inner));
  return message && isShallow(message) ? dialect.serialize({ message }) : fuzzer.bytes(payload);
}

export function dialects() {
  const calls = Object.entries(PROTOCOLS).map(([name, protocol]) => wireOf(name, protocol));
  const { host, clock, settle } = quietRouter(
    Object.values(PROTOCOLS).map((protocol, at) => ({
      name: `r${at}`,
      path: `/${at}`,
      protocol,
      primary: { url: "ws://127.0.0.1:9" },
    })),
  );
  const config = host.config();
  const request = { path: "", query: new URLSearchParams(), headers: {}, address: undefined };
  const objects = calls.map(({ wire }) => wire.flatMap(({ payload }) => parseObject(String(payload)) ?? []));

  return async (fuzzer: Mutator) => {
    const at = fuzzer.below(calls.length);
    const { dialect, wire } = calls[at];
    const arrival = { config, route: config.settings.routes[at], request, transport: "websocket", session: "0", at: 0 };
    const observer = new Observer({ ...arrival, startMs: clock.now() } as any, { parts: [] }, host.services);
    const guards = [dialect, fuzzer.pick(calls).dialect].map((to) => guardOf(dialect, to));
    const client = new DialectClient(dialect, clock, { send() {}, audio() {}, event() {} });
    const damaged = (sent) => ({ ...sent, payload: damage(fuzzer, dialect, sent.payload, objects[at]) });
    try {
      observer.accepted();
      await settle(0);
      for (const { direction, payload } of fuzzer.some(wire, damaged)) {
        const nowMs = clock.now();
        const message = {
          buffer: payload,
          start: 0,
          end: payload.length,
          text: !dialect.binary || payload[0] === 0x7b,
        };
        // A larger one would go to a thread, which decodes it as the next lines do.
        if (payload.length <= LARGE_BYTES)
          observer.message(direction === "in" ? "caller" : "primary", message, nowMs, nowMs);
        if (direction === "out") client.receive(message, nowMs);
        for (const event of structuredClone(decode(dialect, direction, payload) ?? []) as any) {
          if (event.kind === "audio") continue;
          for (const guard of guards) guard[direction === "in" ? "fromCaller" : "fromPrimary"](event, nowMs);
          if (direction === "out") for (const guard of guards) guard.fromShadow(event, nowMs);
        }
        clock.advance(5);
      }
      for (const each of [observer, ...guards]) each.tick(clock.now() + 60_000);
    } finally {
      observer.stop("closed");
      client.close();
      for (const { encoder } of guards) encoder.close?.();
    }
    await settle(0);
  };
}
