// Rewrites a WAV file as a recording. Decoding blocks, so it is done before any call begins.
import { closeSync, openSync, writeFileSync } from "node:fs";
import { bytesPerMs, FRAME_MS, silence, type AudioFormat } from "../../media/audio/format.ts";
import { readWavSides } from "../../media/audio/wav.ts";
import type { Dialect } from "../../media/dialects/dialect.ts";
import { FORMAT, type Entry, type RecordingHeader, type Speaker } from "../../telemetry/recordings/format.ts";

/** Silence before the sound, in which the target gets ready, and after it, in which the last turn is answered. */
const LEAD_IN_MS = 1000;
const TAIL_MS = 2500;

export interface WavOptions {
  dialect: Dialect;
  callerChannel: "left" | "right";
}

function* entriesOf(tracks: [Speaker, Uint8Array][], audioFormat: AudioFormat): Generator<Entry[]> {
  const formats = { inputFormat: audioFormat, outputFormat: audioFormat };
  yield [
    { t: 0, from: "caller", event: { kind: "start", settings: formats } },
    { t: 0, from: "agent", event: { kind: "ready", settings: formats, ...formats } },
    { t: 0, from: "agent", event: { kind: "updated", settings: formats, ...formats } },
    ...tracks.map(([from]) => ({ t: 0, from, audioFormat })),
  ];
  const perMs = bytesPerMs(audioFormat);
  const endMs = LEAD_IN_MS + tracks[0]![1].length / perMs + TAIL_MS;
  for (let t = 0; t < endMs; t += FRAME_MS) {
    yield tracks.map(([from, track]) => {
      const frame = silence(audioFormat, FRAME_MS);
      const offset = (t - LEAD_IN_MS) * perMs;
      if (offset >= 0) frame.set(track.subarray(offset, offset + frame.length));
      return { t, from, audio: frame.toString("base64") };
    });
  }
}

/** A stereo file whose channels differ gives caller and agent. */
export function recordWav(
  wav: string,
  path: string,
  { dialect, callerChannel }: WavOptions,
): { header: RecordingHeader; hasAgent: boolean } {
  const [format] = dialect.formats;
  const sides = readWavSides(wav, format);
  const [caller, agent] = (callerChannel === "left" ? sides : sides.toReversed()) as [Uint8Array, Uint8Array?];
  const tracks: [Speaker, Uint8Array][] = [["caller", caller]];
  if (agent && Buffer.compare(caller, agent) !== 0) tracks.push(["agent", agent]);

  const labels = { route: "", region: "", source: "wav" };
  const header: RecordingHeader = { session: "", callHash: "", at: 0, protocol: dialect.name, keep: "audio", labels };
  const file = openSync(path, "wx", 0o600);
  const write = (lines: object[]): void =>
    writeFileSync(file, lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
  try {
    write([{ ...FORMAT, ...header }]);
    for (const entries of entriesOf(tracks, format)) write(entries);
  } finally {
    closeSync(file);
  }
  return { header, hasAgent: tracks.length === 2 };
}
