// A session on virtual time: a scripted caller, scripted backends, and the records that the meters write.
import { bytesPerMs, FRAME_MS, PCM_16K } from "../../media/audio/format.ts";
import { VirtualClock } from "../../media/clock.ts";
import { SessionMeter } from "../../telemetry/meters/session.ts";
import { meterSettings } from "../../telemetry/meters/settings.ts";
import { FRAME_COLUMNS } from "../../telemetry/records.ts";
import { hush, toBytes } from "./sounds.ts";

export const BYTES_PER_MS = bytesPerMs(PCM_16K);
export const LABELS = { route: "voice", site: "", region: "eu", source: "web", transport: "ws", configHash: "" };

export function metered(overrides = {}) {
  const records: any = { frames: [], turn: [], leg: [], session: [], event: [], evidence: [] };
  const sink: any = Object.fromEntries(Object.keys(records).map((kind) => [kind, (it) => records[kind].push(it)]));
  sink.frames = ({ labels, direction, ageMs, count, values }) => {
    const columns = FRAME_COLUMNS[direction];
    for (let row = 0; row < count; row++) {
      const cells = columns.map((name, column) => [name, values[row * columns.length + column]]);
      const frame = Object.fromEntries(cells.filter(([, value]) => !Number.isNaN(value)));
      records.frames.push({ ...frame, leg: labels.leg, direction, timeMs: ageMs + frame.offset });
    }
  };
  const clock = new VirtualClock();
  const options = { session: "00000000000000a1", labels: LABELS, callHash: "", at: 1_800_000_000_000, nowMs: 0 };
  const session = new SessionMeter({ ...options, settings: meterSettings.parse({}), sink: { ...sink, ...overrides } });
  const listeners: any[] = [];
  clock.every(1000, (nowMs) => session.tick(nowMs), 1000.5);

  /** Hands over `sound` in chunks, the one at each position at the time that `timeOf` gives. */
  function stream(sound, chunkMs, timeOf, take) {
    const bytes = toBytes(sound);
    for (let positionMs = 0; positionMs * BYTES_PER_MS < bytes.length; positionMs += chunkMs) {
      const chunk = bytes.subarray(positionMs * BYTES_PER_MS, (positionMs + chunkMs) * BYTES_PER_MS);
      clock.at(timeOf(positionMs), (nowMs) => take(chunk, nowMs));
    }
  }

  return {
    clock,
    session,
    records,

    leg(name, { continuous = false, readyMs = 0 } = {}) {
      const meter = session.leg(name, { protocol: "raw", continuous, step: "" }, clock.now());
      listeners.push(meter);
      clock.at(readyMs, (nowMs) => meter.caughtUp(nowMs));
      const plays = (sound, timeOf, chunkMs = FRAME_MS) =>
        stream(sound, chunkMs, timeOf, (chunk, nowMs) => meter.received(chunk, PCM_16K, nowMs, 0.25));
      /** A whole reply, five times faster than real time. */
      function replies(sound, atMs) {
        plays(sound, (positionMs) => atMs + positionMs / 5, 100);
        clock.at(atMs + sound.length / 16 / 5, () => meter.replyDone());
      }
      return Object.assign(meter, { plays, replies });
    },

    says(sound, timeOf = (positionMs) => positionMs, chunkMs = FRAME_MS) {
      stream(sound, chunkMs, timeOf, (chunk, nowMs) => {
        const span = session.callerAudio(chunk, PCM_16K, nowMs);
        for (const meter of listeners) meter.sent(span, nowMs, 0.5);
      });
    },

    run(untilMs) {
      clock.advance(untilMs - clock.now());
      session.end(untilMs);
    },

    turns: (leg) => records.turn.filter(({ labels }) => labels.leg === leg),
    frames: (leg, direction) => records.frames.filter((frame) => frame.leg === leg && frame.direction === direction),
  };
}

/** Digital silence of the given length, with each `[atMs, sound]` laid into it. */
export function track(durationMs, ...placed) {
  const sound = hush(durationMs);
  for (const [atMs, part] of placed) sound.set(part, Math.round(atMs * 16));
  return sound;
}
