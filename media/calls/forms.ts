// How OpenAI's two dialects wrap an offer and its answer in HTTP. The router, the pipeline and callers all use these.
import { fieldsOf } from "../dialects/fields.ts";
import { InputError } from "../errors.ts";
import { isObject, parseObject, type JsonObject } from "../json.ts";

export const TRANSPORTS = ["websocket", "webrtc"] as const;

export interface Content {
  type: string;
  body: Buffer;
}

export interface Described {
  sdp: string;
  /** In an offer the session's settings, and in an answer its id. */
  session: JsonObject | undefined;
  /** The same content, around another description. */
  replaced(sdp: string): Content;
}

export interface Form {
  /** A signalling path ends with `socketPath`, and then with `suffix`. */
  socketPath: string;
  suffix: string;
  /** Throws an `InputError` if there is no description in it. */
  read(content: Content): Promise<Described>;
  write(sdp: string, session: JsonObject | undefined): Content;
  /** The client event that gives a session the settings that came with its offer. */
  opening(session: JsonObject): JsonObject;
}

const unreadable = (expected: string): InputError => new InputError("bad_signalling", `The body must be ${expected}.`);

export const jsonContent = (value: object): Content => ({
  type: "application/json",
  body: Buffer.from(JSON.stringify(value)),
});

const sdpContent = (sdp: string): Content => ({ type: "application/sdp", body: Buffer.from(sdp) });

const live: Form = {
  socketPath: "/live/sessions",
  suffix: "",
  async read({ body }) {
    const whole = parseObject(body.toString());
    const transport = fieldsOf(whole?.transport);
    if (transport.type !== "webrtc" || typeof transport.sdp !== "string")
      throw unreadable('JSON such as {"session": {…}, "transport": {"type": "webrtc", "sdp": "…"}}');
    return {
      sdp: transport.sdp,
      session: isObject(whole!.session) ? whole!.session : undefined,
      replaced: (sdp) => jsonContent({ ...whole, transport: { ...transport, sdp } }),
    };
  },
  write: (sdp, session) => jsonContent({ session, transport: { type: "webrtc", sdp } }),
  opening: (session) => ({ type: "session.start", session }),
};

async function readParts({ type, body }: Content): Promise<Described> {
  const expected = "application/sdp, or multipart with the parts `sdp` and `session`";
  const parts = await new Response(new Uint8Array(body), { headers: { "content-type": type } }).formData().catch(() => {
    throw unreadable(expected);
  });
  const [sdp, settings] = await Promise.all(["sdp", "session"].map((name) => new Response(parts.get(name)).text()));
  const [at, session] = [body.indexOf(sdp!), parseObject(settings!)];
  if (!sdp || at < 0 || (settings && !session)) throw unreadable(expected);
  const [before, after] = [body.subarray(0, at), body.subarray(at + Buffer.byteLength(sdp))];
  return { sdp, session, replaced: (other) => ({ type, body: Buffer.concat([before, Buffer.from(other), after]) }) };
}

const realtime: Form = {
  socketPath: "/realtime",
  suffix: "/calls",
  async read({ type, body }) {
    if (/^multipart\//i.test(type)) return readParts({ type, body });
    return { sdp: body.toString(), session: undefined, replaced: (sdp) => ({ type, body: Buffer.from(sdp) }) };
  },
  write: sdpContent,
  // The URL chooses a socket's model, and an update that names one is refused.
  opening: ({ model: _inUrl, ...session }) => ({ type: "session.update", session }),
};

const FORMS = new Map([
  ["openai-live", live],
  ["openai-realtime", realtime],
]);

export const NO_FORM = `only ${[...FORMS.keys()].join(" and ")} have WebRTC signalling`;

/** Absent for a dialect that has no WebRTC. */
export function formOf(dialectName: string): Form | undefined {
  return FORMS.get(dialectName);
}

export function isSignallingPath({ socketPath, suffix }: Form, path: string): boolean {
  return path.endsWith(socketPath + suffix);
}

/** Where to post an offer, given the path and query of the dialect's WebSocket or of its signalling. */
export function signallingPath({ suffix }: Form, given: string): string {
  return given.replace(/^[^?]*/, (path) => (path.endsWith(suffix) ? path : path + suffix));
}
