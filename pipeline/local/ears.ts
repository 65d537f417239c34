// The process that listens for one engine instance: it converts audio, detects speech and has it recognised.
import { createConverter } from "../../media/audio/convert.ts";
import { FRAME_MS, PCM_16K, type AudioFormat } from "../../media/audio/format.ts";
import { serveParent } from "../app/child.ts";
import { Listener, type Ending, type Heard } from "./listener.ts";
import type { Recogniser } from "./recogniser.ts";
import type { LocalSettings } from "./settings.ts";
import { sphinxRecogniser } from "./sphinx.ts";
import { endpointRecogniser } from "./transcription.ts";
import { loadVoiceDetector, WINDOW_MS, WINDOW_SAMPLES, type VoiceDetector } from "./voice-detector.ts";

export type StreamRequest =
  | { type: "frame"; audio: Uint8Array; atMs: number }
  /** Until `attend`, a stream is only overheard. `end` ends the caller's turn, and `clear` discards it. */
  | { type: "attend" | "end" | "clear" | "close" };

export type EarsRequest =
  | { type: "start"; settings: LocalSettings }
  | { type: "open"; session: number; format: AudioFormat; ending: Ending }
  | (StreamRequest & { session: number });

export type EarsNotice = { type: "ready" } | (Heard & { session: number });

const WINDOW_BYTES = 2 * WINDOW_SAMPLES;

const streams = new Map<number, (request: StreamRequest) => Promise<void>>();
let createDetector: () => VoiceDetector;
let recogniser: Recogniser;

/** One request at a time: the detector's answer for a window is awaited before the next is looked at. */
let queue = Promise.resolve();
const send = serveParent<EarsRequest, EarsNotice>((request) => (queue = queue.then(() => handle(request))));

async function handle(request: EarsRequest): Promise<void> {
  if (request.type === "start") {
    const { transcription, sphinx } = request.settings;
    [createDetector, recogniser] = await Promise.all([
      loadVoiceDetector(),
      transcription ? endpointRecogniser(transcription) : sphinxRecogniser(sphinx),
    ]);
    send({ type: "ready" });
  } else if (request.type === "open") {
    open(request);
  } else {
    await streams.get(request.session)?.(request);
  }
}

function open({ session, format, ending }: Extract<EarsRequest, { type: "open" }>): void {
  const converter = createConverter(format, PCM_16K);
  const isVoiced = createDetector();
  const listener = new Listener(recogniser, ending, (heard) => send({ ...heard, session }));
  let rest = Buffer.alloc(0);
  let attending = false;

  streams.set(session, async (request) => {
    if (request.type === "attend") attending = true;
    if (request.type === "end") listener.end();
    if (request.type === "clear") listener.clear();
    if (request.type === "close") {
      listener.close();
      converter.close();
      streams.delete(session);
    }
    if (request.type !== "frame") return;
    rest = Buffer.concat([rest, converter.convert(request.audio)]);
    if (rest.length < WINDOW_BYTES) return;
    const atMs = Math.max(0, Math.round(request.atMs + FRAME_MS - (rest.length / WINDOW_BYTES) * WINDOW_MS));
    const window = new Int16Array(new Uint8Array(rest.subarray(0, WINDOW_BYTES)).buffer);
    rest = rest.subarray(WINDOW_BYTES);
    const voiced = await isVoiced(window);
    if (attending) listener.hear(window, voiced, atMs);
    else listener.overhear(window);
  });
}
