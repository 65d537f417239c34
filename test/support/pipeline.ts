// The reference backend for tests: on real sockets, or with no sockets on a virtual clock.
import { once } from "node:events";
import { pino } from "pino";
import { onTestFinished, vi } from "vitest";
import { WebSocket } from "ws";
import { FRAME_MS, PCM_24K, silence } from "../../media/audio/format.ts";
import { synthesise } from "../../media/audio/synth.ts";
import { VirtualClock } from "../../media/clock.ts";
import type { ClientEvent, ServerEvent } from "../../media/dialects/dialect.ts";
import { DIALECTS, type DialectName } from "../../media/dialects/registry.ts";
import { readTimingEvent, type TimingEvent } from "../../media/dialects/timing-event.ts";
import { Connection } from "../../pipeline/connection.ts";
import { faults, FaultSet } from "../../pipeline/faults.ts";
import { FeatureKills } from "../../pipeline/features.ts";
import { Framer } from "../../pipeline/frames.ts";
import { Pool } from "../../pipeline/pool.ts";
import { startPipeline } from "../../pipeline/server.ts";
import { pipelineSettings, poolSettingsOf } from "../../pipeline/settings.ts";
import { simulatedEngine } from "../../pipeline/simulated/engine.ts";
import { simulatedHelper } from "../../pipeline/simulated/helper.ts";

const log = pino({ level: "silent" });

export const quiet = (ms: number, format = PCM_24K): Buffer[] => Array(ms / FRAME_MS).fill(silence(format, FRAME_MS));

export function speech(text = "What is the time?", format = PCM_24K) {
  const frames: Buffer[] = [];
  new Framer(silence(format, FRAME_MS).length).cut(Buffer.from(synthesise(text, format)), frames);
  return frames;
}

export const isSilent = (frame: Uint8Array) => frame.every((byte) => byte === frame[0]);

/** One side of a conversation, which collects what it is sent. */
class Client {
  frames: { audio: Buffer; atMs: number }[] = [];
  events: any[] = [];
  timing: TimingEvent[] = [];
  closeCode: number | undefined;
  readonly dialect;
  readonly #encoder;
  write: (message: Buffer) => void = () => {};

  constructor(protocol: DialectName) {
    this.dialect = DIALECTS[protocol];
    this.#encoder = this.dialect.clientEncoder();
  }

  receive(message: Buffer, atMs: number) {
    const audio = this.dialect.readAudio("out", message, 0, message.length);
    if (audio) return void this.frames.push({ audio: Buffer.from(audio), atMs });
    const timing = readTimingEvent(message);
    if (timing) this.timing.push(timing);
    else this.events.push(...this.dialect.decodeServer(this.dialect.parse(message)!));
  }

  send(event: ClientEvent) {
    for (const message of this.#encoder.encode(event)) this.write(this.dialect.serialize(message));
  }

  sendAudio(audio: Buffer) {
    const message = Buffer.allocUnsafe(this.#encoder.audioMessageBytes(audio.length));
    this.#encoder.writeAudio(audio, message, 0);
    this.write(message);
  }

  all(kind: ServerEvent["kind"]) {
    return this.events.filter((event) => event.kind === kind);
  }

  reported(kind: string) {
    return this.timing.flatMap(({ events = [] }) => events.filter((event) => event.kind === kind));
  }

  /** Resolves to the first event of the kind. For real sockets. */
  next(kind: ServerEvent["kind"]) {
    return vi.waitUntil(() => this.all(kind)[0], { timeout: 20_000, interval: 5 });
  }
}

export async function testPipeline(settings = {}) {
  const parsed = pipelineSettings.parse({ listen: "127.0.0.1:0", engine: "simulated", ...settings });
  const pipeline = await startPipeline(parsed, log);
  onTestFinished(() => pipeline.close());
  return pipeline;
}

/** Rejects, with the status in the message, if the upgrade is refused. */
export async function dial(url: string, protocol: DialectName = "openai-live", headers = {}) {
  const client = new Client(protocol);
  const socket = new WebSocket(url + client.dialect.defaultPath, { headers });
  onTestFinished(() => socket.terminate());
  client.write = (message) => socket.send(message, { binary: false });
  socket.on("message", (message: Buffer) => client.receive(message, performance.now()));
  socket.on("close", (code) => (client.closeCode = code));
  const [[response]] = await Promise.all([once(socket, "upgrade"), once(socket, "open")]);
  return Object.assign(client, { socket, engine: response.headers["x-engine-id"] });
}

/** `parts` replaces the application, or wraps the simulated engine. */
export function virtualPipeline(given = {}, parts: { app?: any; engine?: (start: any) => any } = {}) {
  const settings = pipelineSettings.parse({ engine: "simulated", ...given });
  const clock = new VirtualClock();
  const faultSet = new FaultSet(settings.faults);
  const simulated = simulatedEngine(settings.simulated, faultSet, clock);
  const pool = new Pool(poolSettingsOf(settings), parts.engine?.(simulated) ?? simulated, faultSet);
  const app = parts.app ?? simulatedHelper(settings.simulated, faultSet, clock);
  const features = new FeatureKills({ shadow: "next" });
  const backend = { settings, clock, log, pool, app, features };
  clock.every(1000, (nowMs) => pool.scale(nowMs));

  /** Lets promises settle after each frame's worth of time. */
  async function wait(ms: number) {
    for (let leftMs = ms; leftMs > 0; leftMs -= FRAME_MS) {
      clock.advance(Math.min(leftMs, FRAME_MS));
      await undefined;
    }
  }

  async function connect(protocol: DialectName = "openai-live", { start = {} as any, ...arrival }: any = {}) {
    const client = new Client(protocol);
    const wire = {
      bufferedAmount: 0,
      paused: false,
      terminated: false,
      send: (message: any) => client.receive(message, clock.now()),
      close: (code?: number) => void (client.closeCode ??= code),
      terminate: () => void (wire.terminated = true),
      pause: () => void (wire.paused = true),
      resume: () => void (wire.paused = false),
    };
    const labels = { id: "call", region: "", source: "", shadow: false, timing: true, ...arrival };
    const connection = new Connection(backend, { dialect: client.dialect, seat: pool.place(), ...labels }, wire);
    client.write = (message) => connection.receive(message);
    if (start) client.send({ kind: "start", settings: start });
    await wait(FRAME_MS);
    /** Sends frames in real time. */
    async function play(frames: Buffer[]) {
      for (const frame of frames) {
        client.sendAudio(frame);
        clock.advance(FRAME_MS);
        await undefined;
      }
    }
    return Object.assign(client, { connection, wire, play });
  }

  const setFaults = (list: unknown[]) => void (faultSet.list = faults.parse(list));
  const drainBusy = () => pool.instances.forEach(({ name, seats }) => seats > 0 && pool.drain(name));
  return { backend, faultSet, clock, pool, app, features, connect, wait, setFaults, drainBusy };
}
