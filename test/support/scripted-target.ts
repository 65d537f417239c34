// A backend for simulated callers to talk to, whose timing a test dictates. It has no socket and runs on any clock.
import { FRAME_MS, PCM_24K, silence } from "../../media/audio/format.ts";
import { synthesise } from "../../media/audio/synth.ts";

const QUIET = silence(PCM_24K, FRAME_MS);
const speech = Buffer.from(synthesise("Certainly, one moment.", PCM_24K));
export const REPLY = Array.from({ length: Math.floor(speech.length / QUIET.length) }, (_, index) =>
  speech.subarray(index * QUIET.length, (index + 1) * QUIET.length),
);

export class ScriptedTarget {
  /** The silence, in frames, after which it replies. */
  replyAfterFrames = 20;
  /** What it does at the end of a turn. */
  onTurn = () => this.reply();
  /** Every event but audio. */
  heard = [];
  framesHeard = 0;
  #quietFrames = Infinity;
  #queue = [];

  constructor(dialect, write) {
    this.dialect = dialect;
    this.encoder = dialect.serverEncoder();
    this.write = write;
  }

  send(...events) {
    for (const message of events.flatMap((event) => this.encoder.encode(event))) {
      this.write(this.dialect.serialize(message));
    }
  }

  open() {
    if (this.dialect.speaksFirst === "server") this.#ready();
  }

  /** A turn-based reply comes all at once. */
  reply() {
    if (this.dialect.continuous) return void this.#queue.push(...REPLY);
    const audio = REPLY.map((frame) => ({ kind: "audio", audio: frame }));
    this.send({ kind: "reply_started" }, ...audio, { kind: "reply_done", interrupted: false });
  }

  receive(payload) {
    const [event] = this.dialect.decodeClient(this.dialect.parse(payload));
    if (event.kind === "audio") return this.hear(event.audio);
    this.heard.push(event);
    if (event.kind === "start") this.#ready();
    if (event.kind === "close") this.send({ kind: "closed", reason: "close_requested" });
    if (event.kind === "respond") this.reply();
  }

  #ready() {
    this.send({ kind: "ready", settings: {}, inputFormat: PCM_24K, outputFormat: PCM_24K });
  }

  hear(audio) {
    this.framesHeard++;
    this.#quietFrames = QUIET.equals(audio) ? this.#quietFrames + 1 : 0;
    if (this.#quietFrames === this.replyAfterFrames) this.onTurn();
    if (this.dialect.continuous) this.send({ kind: "audio", audio: this.#queue.shift() ?? QUIET });
  }
}
