// The receiving end of the tap library: one voice server's connection, and the calls that it carries.
import type { WebSocket } from "ws";
import { z } from "zod";
import type { AudioFormat } from "../../media/audio/format.ts";
import { parseObject } from "../../media/json.ts";
import { readBatch, RECORD, type StopNotice, type TapRecord } from "../../media/tap/format.ts";
import { CLOSE_CODE } from "../../media/websocket/frames.ts";
import { description, echoOf } from "./description.ts";
import { SenderClock } from "./sender-clock.ts";
import { FULL, type TappedCall, type TappedSession, type TapRoute } from "./tapped-session.ts";

const format = z.discriminatedUnion("encoding", [
  z.strictObject({
    encoding: z.literal("pcm16"),
    rate: z.literal([8000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000]),
  }),
  z.strictObject({ encoding: z.enum(["pcmu", "pcma"]), rate: z.literal(8000) }),
]);
const callStart = description.extend({ format, agentFormat: format.optional() });
const callEvent = z.discriminatedUnion("kind", [
  z.object({ kind: z.enum(["interrupted", "reply_done"]) }),
  z.object({ kind: z.literal("tool_call"), callId: z.string(), name: z.string(), arguments: z.string() }),
  z.object({ kind: z.literal("tool_result"), callId: z.string(), output: z.string() }),
]);

/** A sender that leaves this much of our notices unread gets no more. */
const MAX_UNREAD_BYTES = 64 * 1024;

export interface LibraryPorts {
  /** The route as it is now, unless it has gone or has another token. */
  route(): TapRoute | undefined;
  open(call: TappedCall): TappedSession;
  now(): number;
  dropped(cause: string): void;
}

function complaint({ issues: [issue] }: z.ZodError): string {
  return `${issue!.path.join(".") || "its JSON"}: ${issue!.message}`.slice(0, 500);
}

export class LibraryConnection {
  readonly #socket: WebSocket;
  readonly #ports: LibraryPorts;
  readonly #clock = new SenderClock();
  readonly #calls = new Map<number, { session: TappedSession; caller: AudioFormat; agent: AudioFormat }>();

  constructor(socket: WebSocket, ports: LibraryPorts) {
    this.#socket = socket;
    this.#ports = ports;
    socket.on("message", (data: Buffer, binary) => this.#read(data, binary));
    socket.on("error", () => this.#loseCalls()).on("close", () => this.#loseCalls());
  }

  #read(data: Buffer, binary: boolean): void {
    if (this.#socket.readyState !== this.#socket.OPEN) return;
    const route = this.#ports.route();
    if (!route) return this.#refuse("bad_token", "the route or its token has changed");
    const batch = binary ? readBatch(data) : undefined;
    if (!batch) return this.#refuse("malformed", "a message is no well-formed batch; see docs/tap-format.md");
    const offsetMs = this.#clock.offsetMs(batch.sentMs, this.#ports.now());
    for (const record of batch.records) {
      if (record.type === RECORD.start) this.#start(route, record);
      else this.#take(record, record.atMs + offsetMs);
    }
  }

  #start(route: TapRoute, { call, payload }: TapRecord): void {
    const taken = this.#calls.get(call);
    if (taken) return taken.session.lose("malformed", "its number was used for another call");
    if (this.#calls.size >= route.tap.maxCalls) return this.#turnAway(call, "full", FULL);
    const start = callStart.safeParse(parseObject(payload.toString()));
    if (!start.success) return this.#turnAway(call, "malformed", complaint(start.error));
    const { attributes, format: caller, agentFormat: agent = caller } = start.data;
    const session = this.#ports.open({ route, attributes });
    this.#calls.set(call, { session, caller, agent });
    session.onEnd = (reason) => {
      if (this.#calls.get(call)?.session !== session) return;
      this.#calls.delete(call);
      this.#notify({ stop: call, reason });
    };
    session.begin(echoOf(route, start.data, caller));
  }

  #take({ type, call, payload }: TapRecord, atMs: number): void {
    // Records of a call that was stopped are still on their way for a while.
    const known = this.#calls.get(call);
    if (!known) return;
    const { session } = known;
    if (type === RECORD.callerAudio || type === RECORD.agentAudio) {
      if (payload.length === 0) return;
      if (type === RECORD.callerAudio) session.audio("caller", payload, known.caller, atMs);
      else session.audio("primary", payload, known.agent, atMs);
    } else if (type === RECORD.event) {
      this.#event(session, payload, atMs);
    } else if (type === RECORD.end) {
      this.#calls.delete(call);
      session.finish(atMs);
    } else if (type === RECORD.abandon) {
      session.lose("abandoned", "the sender gave it up");
    } else {
      session.lose("malformed", `no record has type ${type}`);
    }
  }

  #event(session: TappedSession, payload: Buffer, atMs: number): void {
    const { data: event, error } = callEvent.safeParse(parseObject(payload.toString()));
    if (!event) session.lose("malformed", complaint(error));
    else if (event.kind === "tool_result") session.fromCaller(event, atMs, payload.length);
    else if (event.kind === "tool_call") session.fromPrimary(event, atMs, payload.length);
    else session.fromPrimary({ kind: "reply_done", interrupted: event.kind === "interrupted" }, atMs);
  }

  #turnAway(call: number, cause: string, reason: string): void {
    this.#ports.dropped(cause);
    this.#notify({ stop: call, reason });
  }

  #notify(notice: StopNotice): void {
    if (this.#socket.bufferedAmount < MAX_UNREAD_BYTES) this.#socket.send(JSON.stringify(notice));
  }

  #refuse(cause: string, reason: string): void {
    this.#ports.dropped(cause);
    this.#socket.close(CLOSE_CODE.policy, reason);
    this.#loseCalls();
  }

  #loseCalls(): void {
    for (const { session } of this.#calls.values()) session.lose("connection_lost", "the connection ended");
  }
}
