// A dialect that a user writes: its typed interface, published as `understudy-voice/dialect`, and how it is loaded.
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { z } from "zod";
import type { AudioFormat } from "../audio/format.ts";
import { InputError, messageOf } from "../errors.ts";
import type { JsonObject } from "../json.ts";
import { jsonText, UNKNOWN } from "./common.ts";
import type { ClientEvent, Dialect, Encoder, Report, ServerEvent } from "./dialect.ts";
import { defined } from "./fields.ts";
import { sampleRate } from "./sample-rate.ts";

export type { AudioFormat, ClientEvent, JsonObject, Report, ServerEvent };

/** The default export of the file that `protocol: { moduleFile }` names. */
export interface DialectModule<Message extends object = JsonObject> {
  /** The label in records. */
  name: string;
  inputFormat: AudioFormat;
  /** By default the input's. */
  outputFormat?: AudioFormat;
  /** The backend sends audio all the time, as much as it is sent. */
  continuous?: boolean;
  /** Messages travel in binary frames. */
  binary?: boolean;
  /** What the backend can send; by default only `audio`. With `ready`, a client sends no audio before that event. */
  reports?: Report[];
  /** False for a connection that joins another session, and so must not be copied. */
  shadowable?(path: string, query: URLSearchParams): boolean;
  /** By default JSON. Absent if the bytes are no message of this protocol. The bytes are reused afterwards. */
  parse?(payload: Buffer): Message | undefined;
  serialize?(message: Message): Uint8Array;
  /** Copy into events only what a shadow may see. They must keep no state, and return plain data. */
  decodeClient(message: Message): ClientEvent[];
  decodeServer(message: Message): ServerEvent[];
  /** Called for each connection. Gives no message for an event that the protocol lacks, and exactly one for audio. */
  clientEncoder(): (event: ClientEvent) => Message[];
}

/** The room for a message's fields beside its audio, which may itself take twice its size, as hex does. */
const FIELD_BYTES = 4096;

const callable = z.custom((value) => typeof value === "function", "expected a function");
const format = z
  .object({ encoding: z.enum(["pcm16", "pcmu", "pcma"]), rate: sampleRate })
  .refine(({ encoding, rate }) => encoding === "pcm16" || rate === 8000, "expected a rate of 8000 for G.711");
const shape = z.object({
  name: z.string().regex(/^[\w.-]{1,64}$/, "expected up to 64 letters, digits, dots, dashes or underscores"),
  inputFormat: format,
  outputFormat: format.optional(),
  continuous: z.boolean().optional(),
  binary: z.boolean().optional(),
  reports: z.array(z.enum(["ready", "updated", "audio", "error", "closed"])).optional(),
  shadowable: callable.optional(),
  parse: callable.optional(),
  serialize: callable.optional(),
  decodeClient: callable,
  decodeServer: callable,
  clientEncoder: callable,
});

/** A message that makes the user's code throw is one that it does not know, and must not disturb the call. */
function orElse<Result>(fallback: Result, run: () => Result): Result {
  try {
    return run();
  } catch {
    return fallback;
  }
}

function atLeastOne<Event>(decode: () => Event[]): (Event | typeof UNKNOWN)[] {
  const events = orElse([], () => [...decode()]);
  return events.length > 0 ? events : [UNKNOWN];
}

function complete(own: DialectModule): Dialect {
  const serialize = (message: JsonObject): Buffer =>
    Buffer.from(own.serialize?.(message) ?? jsonText.serialize(message));
  const encoderOf = <Event extends ClientEvent | ServerEvent>(
    encode: (event: Event) => JsonObject[],
  ): Encoder<Event> => ({
    encode,
    audioMessageBytes: (audioBytes) => 2 * audioBytes + FIELD_BYTES,
    writeAudio(audio, target, offset) {
      const [message, ...extra] = encode({ kind: "audio", audio } as ClientEvent as Event);
      if (!message || extra.length > 0) throw new Error(`The dialect ${own.name} must encode audio as one message`);
      const payload = serialize(message);
      target.set(payload, offset);
      return offset + payload.length;
    },
  });
  return {
    name: own.name,
    continuous: own.continuous ?? false,
    defaultPath: "/",
    speaksFirst: "client",
    binary: own.binary ?? false,
    reports: own.reports ?? ["audio"],
    formats: [own.inputFormat],
    outputFormat: own.outputFormat ?? own.inputFormat,
    framed: true,
    fixedAtStart: false,
    withholds: "whatever its decodeClient leaves out",
    shadowable: (path, query) => orElse(false, () => own.shadowable?.(path, new URLSearchParams(query)) ?? true),
    readAudio: () => undefined,
    parse: (payload) => orElse(undefined, () => (own.parse ? own.parse(payload) : jsonText.parse(payload))),
    serialize,
    decodeClient: (message) => atLeastOne(() => own.decodeClient(message)),
    decodeServer: (message) => atLeastOne(() => own.decodeServer(message)),
    clientEncoder: () => encoderOf(own.clientEncoder()),
    serverEncoder: () => encoderOf(() => []),
    adopt: ({ instructions, tools, history, parameters }) => defined({ instructions, tools, history, parameters }),
  };
}

export function loadDialect(file: string): Dialect {
  const refuse = (cause: string): InputError =>
    new InputError("bad_dialect", `Cannot use the dialect in ${file}: ${cause}`);
  let exported: unknown;
  try {
    const loaded = createRequire(import.meta.url)(resolve(file));
    exported = loaded.default ?? loaded;
  } catch (error) {
    throw refuse(messageOf(error).split("\n")[0]!);
  }
  const issues = shape.safeParse(exported).error?.issues;
  if (issues)
    throw refuse(issues.map(({ path, message }) => `${path.join(".") || "its default export"}: ${message}`).join("; "));
  return complete(exported as DialectModule);
}
