// A dialect module for a made-up binary protocol, in which the first byte of a message says what the rest is.
const KINDS = ["hello", "welcome", "audio", "flush", "command"];

/** @type {import("understudy-voice/dialect").DialectModule<{ kind: string, body: Uint8Array }>} */
export default {
  name: "tagged",
  binary: true,
  inputFormat: { encoding: "pcm16", rate: 16_000 },
  reports: ["ready", "audio"],

  parse: (payload) => (payload[0] < KINDS.length ? { kind: KINDS[payload[0]], body: payload.subarray(1) } : undefined),
  serialize: ({ kind, body }) => Buffer.concat([Uint8Array.of(KINDS.indexOf(kind)), body]),

  // A hello holds the caller's token, and a command may do anything. Neither body is decoded, so no shadow sees it.
  decodeClient({ kind, body }) {
    if (kind === "hello") return [{ kind: "start", settings: {} }];
    return [kind === "audio" ? { kind: "audio", audio: body } : { kind: "other" }];
  },

  decodeServer({ kind, body }) {
    const format = this.inputFormat;
    if (kind === "welcome") return [{ kind: "ready", settings: {}, inputFormat: format, outputFormat: format }];
    if (kind === "flush") return [{ kind: "reply_done", interrupted: true }];
    return [kind === "audio" ? { kind: "audio", audio: body } : { kind: "other" }];
  },

  clientEncoder: () => (event) => {
    // `native` is the shadow's `session` from the config.
    if (event.kind === "start")
      return [{ kind: "hello", body: Buffer.from(String(event.settings.native?.token ?? "")) }];
    return event.kind === "audio" ? [{ kind: "audio", body: event.audio }] : [];
  },
};
