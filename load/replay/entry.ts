// Checks one line of a recording. Meters, the guard and encoders trust an event's shape, and a file may hold anything.
import { z } from "zod";
import type { ClientEvent, ServerEvent } from "../../media/dialects/dialect.ts";
import { isShallow } from "../../media/dialects/fields.ts";
import { parseObject, type JsonObject } from "../../media/json.ts";
import type { Entry } from "../../telemetry/recordings/format.ts";

const MAX_AGE_MS = 24 * 3_600_000;
/** The frames in the largest message that a router takes by default. */
const MAX_SPEECH_FRAMES = 2 ** 17;
/** Room for the deepest JSON that a decoder keeps, within its event. */
const MAX_DEPTH = 80;

const text = z.string();
const object = z.looseObject({});
const format = z.union([
  z.object({ encoding: z.literal("pcm16"), rate: z.int().min(8000).max(48_000).multipleOf(50) }),
  z.object({ encoding: z.enum(["pcmu", "pcma"]), rate: z.literal(8000) }),
]);
const role = z.enum(["user", "assistant", "system"]);
const tool = z.object({
  name: text,
  description: text.optional(),
  parameters: object.optional(),
  native: object.optional(),
});
const settings = z
  .object({
    instructions: text,
    delegateInstructions: text,
    model: text,
    voice: text,
    tools: z.array(tool),
    toolChoice: z.union([z.enum(["auto", "none", "required"]), z.object({ name: text })]),
    history: z.array(z.object({ role, text })),
    inputFormat: format,
    outputFormat: format,
    silenceMs: z.number(),
    parameters: z.record(text, text),
    native: object,
    removed: z.array(text),
    unlisted: z.array(text),
  })
  .partial();
const echo = { settings, inputFormat: format, outputFormat: format };
const toolCall = { callId: text, name: text, arguments: text };
const usage = { usage: z.record(text, z.number()).optional() };

/** What each kind of event must have. Sound is never recorded as an event. */
const CALLER: Record<Exclude<ClientEvent["kind"], "audio" | "heard">, z.ZodRawShape> = {
  start: { settings },
  update: { settings },
  played: { name: text },
  mute: { muted: z.boolean() },
  text: { role, text, parts: z.array(object).optional() },
  context: { channel: z.enum(["instructions", "thinking", "commentary"]), text },
  respond: { settings: settings.optional() },
  truncate: { itemId: text, audioEndMs: z.number() },
  delete: { itemId: text },
  tool_call: toolCall,
  tool_result: { callId: text, output: text },
  native: { message: object },
  ...fieldless("preamble", "commit", "clear", "cancel", "close", "other", "unknown"),
};
const AGENT: Record<Exclude<ServerEvent["kind"], "audio" | "ack">, z.ZodRawShape> = {
  ready: echo,
  updated: echo,
  mark: { name: text },
  reply_audio_item: { itemId: text },
  reply_done: usage,
  transcript: { text },
  tool_call: toolCall,
  delegation: { delegationId: text },
  error: { code: text },
  closed: usage,
  ...fieldless("speech_started", "speech_stopped", "reply_started", "usage", "other", "unknown"),
  ...fieldless("delegate_started", "delegate_output", "delegate_done"),
};

function fieldless<Kind extends string>(...kinds: Kind[]): Record<Kind, z.ZodRawShape> {
  return Object.fromEntries(kinds.map((kind) => [kind, {}])) as Record<Kind, z.ZodRawShape>;
}

function eventFrom(speaker: string, shapes: Record<string, z.ZodRawShape>) {
  const ids = z.object({ itemId: text, delegationId: text, eventId: text, name: text }).partial();
  const [first, ...rest] = Object.entries(shapes).map(([kind, shape]) =>
    ids.extend({ ...shape, kind: z.literal(kind) }),
  );
  return z.object({ from: z.literal(speaker), event: z.discriminatedUnion("kind", [first!, ...rest]) });
}

const from = z.enum(["caller", "agent"]);
const age = z.number().min(0).max(MAX_AGE_MS);

/** By the key that tells them apart, in the order that a reader looks for it. */
const CONTENTS = {
  end: z.object({ end: text }),
  event: z.discriminatedUnion("from", [eventFrom("caller", CALLER), eventFrom("agent", AGENT)]),
  speech: z.object({ from, speech: text.max(MAX_SPEECH_FRAMES) }),
  audioFormat: z.object({ from, audioFormat: format }),
  audio: z.object({ from, audio: text }),
};
const KEYS = Object.keys(CONTENTS) as (keyof typeof CONTENTS)[];

function isEntry(fields: JsonObject): boolean {
  const key = KEYS.find((known) => known in fields);
  return (
    key !== undefined &&
    isShallow(fields, MAX_DEPTH) &&
    age.safeParse(fields.t).success &&
    CONTENTS[key].safeParse(fields).success
  );
}

/** Absent if the line is damaged. */
export function readEntry(line: string): Entry | undefined {
  const fields = parseObject(line);
  return fields && isEntry(fields) ? (fields as Entry) : undefined;
}
