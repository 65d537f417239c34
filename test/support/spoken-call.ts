// A caller who talks to a real pipeline in real time, and judges its replies by their sound.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket } from "ws";
import { convert } from "../../media/audio/convert.ts";
import { FRAME_MS, PCM_16K, PCM_24K, silence } from "../../media/audio/format.ts";
import { runFlite } from "../../media/audio/synth-host.ts";
import { systemClock } from "../../media/clock.ts";
import { Framer } from "../../pipeline/frames.ts";
import { localSettings } from "../../pipeline/local/settings.ts";
import { loadDecoder } from "../../pipeline/local/sphinx-decoder.ts";

const SILENCE = silence(PCM_24K, FRAME_MS);
/** -40 dBFS. */
const AUDIBLE = 330;

const samplesOf = (bytes: Uint8Array) => new Int16Array(new Uint8Array(bytes).buffer);
const isAudible = (frame: Uint8Array) => samplesOf(frame).some((sample) => Math.abs(sample) > AUDIBLE);

/** Frames of 24 kHz audio from the first sound to the last. */
export function framesOf(audio: Uint8Array) {
  const frames: Buffer[] = [];
  new Framer(SILENCE.length).cut(Buffer.from(audio), frames);
  return frames.slice(frames.findIndex(isAudible), frames.findLastIndex(isAudible) + 1);
}

export function spoken(text: string, voice = "rms") {
  return framesOf(convert(runFlite(["-voice", voice, "-t", text]).subarray(44), PCM_16K, PCM_24K));
}

export const pause = (ms: number): Buffer[] => Array(ms / FRAME_MS).fill(SILENCE);

/** Transcribes with the general English model alone, which knows nothing of what the engine might say. */
export async function loadTranscriber() {
  const decoder = await loadDecoder(localSettings.parse({}).sphinx.models);
  let previous: Promise<unknown> = Promise.resolve();
  async function transcribe(audio: Buffer) {
    decoder.begin();
    await decoder.process(samplesOf(convert(Buffer.concat([...pause(200), audio, ...pause(300)]), PCM_24K, PCM_16K)));
    await decoder.end();
    return decoder.hypothesis();
  }
  const inTurn = (audio: Buffer) => (previous = previous.then(() => transcribe(audio))) as Promise<string>;
  await inTurn(Buffer.concat(spoken("This sentence lets the decoder adapt to the level of the voice.")));
  return inTurn;
}

const PROTOCOLS = {
  duplex: { path: "/v1/live/sessions", append: "session.input_audio.append", ready: "session.started" },
  turns: { path: "/v1/realtime?model=local", append: "input_audio_buffer.append", ready: "session.created" },
};

export async function spokenCall(url: string, mode: Mode, { session = {}, headers = {} } = {}) {
  const { path, append, ready } = PROTOCOLS[mode];
  const socket = new WebSocket(url + path, { headers });
  const send = (event: object) => socket.send(JSON.stringify(event));
  const events: any[] = [];
  const output: { audio: Buffer; atMs: number; audible: boolean }[] = [];
  socket.on("message", (message) => {
    const event = JSON.parse(String(message));
    if (!event.type.endsWith(".output_audio.delta")) return void events.push({ ...event, atMs: performance.now() });
    const audio = Buffer.from(event.delta, "base64");
    output.push({ audio, atMs: performance.now(), audible: isAudible(audio) });
  });

  const textOf = (side: "input" | "output", fromMs = 0) =>
    events
      .filter(({ type, atMs }) => atMs > fromMs && new RegExp(`${side}_(audio_)?transcript(ion)?.delta`).test(type))
      .map(({ delta }) => delta)
      .join("")
      .trim();

  async function until<T>(found: () => T | undefined | false): Promise<T> {
    for (const deadlineMs = performance.now() + 40_000; performance.now() < deadlineMs; await sleep(10)) {
      const result = found();
      if (result) return result;
    }
    throw new Error(`Timed out waiting for ${found}. Heard "${textOf("input")}", said "${textOf("output")}".`);
  }
  const event = (type: string) => until(() => events.find((one) => one.type === type));

  await once(socket, "open");
  if (mode === "duplex") send({ type: "session.start", session: { model: "local", ...session } });
  await event(ready);

  const queue: { frame: Buffer; sent?: (atMs: number) => void }[] = [];
  const ticker = systemClock.every(FRAME_MS, () => {
    const { frame = SILENCE, sent } = queue.shift() ?? {};
    send({ type: append, audio: frame.toString("base64") });
    sent?.(performance.now());
  });

  const soundSince = (fromMs: number) => output.filter(({ atMs, audible }) => audible && atMs > fromMs);
  return {
    events,
    event,
    send,
    soundSince,
    textOf,
    until,
    /** Resolves to when the first and the last frame were sent. */
    async say(frames: Buffer[]) {
      const sent = frames.map((frame) => new Promise<number>((resolve) => queue.push({ frame, sent: resolve })));
      return { startMs: await sent[0]!, endMs: await sent.at(-1)! };
    },
    /** Sends a whole utterance in one message, so that no stall of this process can put a gap in it. */
    upload(frames: Buffer[]) {
      send({ type: append, audio: Buffer.concat([...pause(100), ...frames, ...pause(100)]).toString("base64") });
      return performance.now();
    },
    firstSound: async (fromMs: number) => (await until(() => soundSince(fromMs)[0])).atMs,
    /** What is said from `fromMs` on, once its transcript matches and `quietMs` of silence have followed. */
    async reply(fromMs: number, { pattern = /[.?]$/, quietMs = 400 } = {}) {
      await until(() => pattern.test(textOf("output", fromMs)));
      const startMs = soundSince(fromMs)[0]!.atMs;
      await until(() => performance.now() - soundSince(fromMs).at(-1)!.atMs > quietMs);
      const audio = Buffer.concat(output.filter(({ atMs }) => atMs >= startMs).map((frame) => frame.audio));
      return { startMs, audio, text: textOf("output", fromMs) };
    },
    close() {
      ticker.cancel();
      socket.terminate();
    },
  };
}
export type Mode = keyof typeof PROTOCOLS;
export type SpokenCall = Awaited<ReturnType<typeof spokenCall>>;
