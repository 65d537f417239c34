// Turns what passes between one caller and the primary into the entries of a recording.
import { sameFormat, type AudioFormat } from "../../media/audio/format.ts";
import { SpeechDetector } from "../../media/audio/speech.ts";
import type { ClientEvent, ServerEvent } from "../../media/dialects/dialect.ts";
import { sizeOf } from "../../media/dialects/guard/bounded-list.ts";
import type { GrowingFile } from "../../telemetry/recordings/disk.ts";
import { FORMAT, type Entry, type RecordingHeader, type Speaker } from "../../telemetry/recordings/format.ts";
import { agentStep, callerContent, callerStep, jsonWithoutSecrets } from "./redact.ts";

/** Looking for secrets in more than this would hold up the media loop, so only the step is kept. */
const MAX_EVENT_CHARACTERS = 128 * 1024;

export interface RecordingOptions {
  header: RecordingHeader;
  file: GrowingFile;
  startMs: number;
  credentials: string[];
  /** Why a recording of so many bytes may not grow, if it may not. */
  limit(bytes: number): string | undefined;
  /** Called once. */
  ended(end: string): void;
}

export class Recording {
  readonly #options: RecordingOptions;
  readonly #withContent: boolean;
  readonly #formats: Partial<Record<Speaker, AudioFormat>> = {};
  readonly #detectors = { caller: new SpeechDetector(), agent: new SpeechDetector() };
  #bytes = 0;
  #lastMs = 0;
  #ended = false;

  constructor(options: RecordingOptions) {
    this.#options = options;
    this.#withContent = options.header.keep === "audio";
  }

  audio(from: Speaker, bytes: Uint8Array, format: AudioFormat, nowMs: number): void {
    if (this.#ended) return;
    const t = this.#ageAt(nowMs);
    if (this.#withContent) {
      const known = this.#formats[from];
      if (!known || !sameFormat(known, format)) this.#add({ t, from, audioFormat: (this.#formats[from] = format) });
      const audio = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("base64");
      // Base64 needs no escaping, and looking for what to escape would be most of the cost of a frame.
      return this.#addLine(`{"t":${t},"from":"${from}","audio":"${audio}"}`);
    }
    const detector = this.#detectors[from];
    let speech = "";
    for (detector.feed(bytes, format); detector.next();) speech += detector.voiced ? "1" : "0";
    if (speech !== "") this.#add({ t, from, speech });
  }

  fromCaller(event: ClientEvent, nowMs: number): void {
    this.#addEvent("caller", this.#keepsContentOf(event) ? callerContent(event) : callerStep(event), nowMs);
  }

  fromPrimary(event: ServerEvent, nowMs: number): void {
    this.#addEvent("agent", agentStep(event, this.#keepsContentOf(event)), nowMs);
  }

  /** Idempotent. A call in which nothing passed leaves no file. */
  end(end: string, nowMs: number): void {
    if (this.#ended) return;
    this.#ended = true;
    if (this.#bytes > 0) this.#options.file.add(`${JSON.stringify({ t: this.#ageAt(nowMs), end })}\n`);
    this.#options.ended(end);
  }

  #keepsContentOf(event: object): boolean {
    return this.#withContent && sizeOf(event) <= MAX_EVENT_CHARACTERS;
  }

  #ageAt(nowMs: number): number {
    this.#lastMs = nowMs;
    return Math.round((nowMs - this.#options.startMs) * 10) / 10;
  }

  #addEvent(from: Speaker, event: object | undefined, nowMs: number): void {
    if (!event || this.#ended) return;
    this.#addLine(jsonWithoutSecrets({ t: this.#ageAt(nowMs), from, event }, this.#options.credentials));
  }

  #add(entry: Entry): void {
    this.#addLine(JSON.stringify(entry));
  }

  /** A recording that meets a limit ends there, since one with a gap would replay as a different call. */
  #addLine(line: string): void {
    const { file, header, limit } = this.#options;
    const reached = limit(this.#bytes + line.length);
    if (reached) this.end(reached, this.#lastMs);
    if (this.#ended) return;
    if (this.#bytes === 0) file.add(`${JSON.stringify({ ...FORMAT, ...header })}\n`);
    this.#bytes += line.length;
    file.add(`${line}\n`);
  }
}
