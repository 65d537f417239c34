// What simulated callers say: synthesised sentences or a user's recordings, cut into frames once for all of them.
import { type AudioFormat, bytesPerMs, FRAME_MS, silence } from "../media/audio/format.ts";
import { SpeechDetector } from "../media/audio/speech.ts";
import { synthesise } from "../media/audio/synth.ts";
import { readWav } from "../media/audio/wav.ts";
import type { Dialect } from "../media/dialects/dialect.ts";
import { InputError } from "../media/errors.ts";

const SENTENCES = [
  "Where is my order?",
  "Are you open on Sunday?",
  "I need a new card.",
  "Can I pay by phone?",
  "Please move my booking.",
  "How much will that cost?",
  "I forgot my password.",
  "Is there a later flight?",
];
const ACKNOWLEDGEMENT = "Okay.";

/** Sound kept on either side of speech cut from a recording, so that soft edges survive. */
const MARGIN_MS = 100;

export interface Repertoire {
  format: AudioFormat;
  /** The frames of each turn. */
  utterances: Buffer[][];
  acknowledgement: Buffer[];
  silence: Buffer;
  /** What a muted caller sends. A full-duplex backend's input is its clock, so that gets silence; others get nothing. */
  muted: Buffer | undefined;
}

/** Cuts a recording at its pauses, so that a long one makes many turns. */
function speechIn(path: string, format: AudioFormat): Uint8Array[] {
  const audio = readWav(path, format);
  const detector = new SpeechDetector();
  const endByStartMs = new Map<number, number>();
  detector.feed(audio, format);
  while (detector.next()) if (detector.speaking) endByStartMs.set(detector.startMs, detector.endMs);
  if (endByStartMs.size === 0) {
    const lasts = `which lasts ${Math.round(audio.length / bytesPerMs(format))} ms`;
    throw new InputError("no_speech", `Found no speech in ${path}, ${lasts}. Give a recording of somebody talking.`);
  }
  const offsetOf = (ms: number): number => Math.max(0, Math.round(ms)) * bytesPerMs(format);
  return [...endByStartMs].map(([start, end]) =>
    audio.subarray(offsetOf(start - MARGIN_MS), offsetOf(end + MARGIN_MS)),
  );
}

/** The last frame is filled up with silence. */
export function framesOf(audio: Uint8Array, format: AudioFormat): Buffer[] {
  const frameBytes = FRAME_MS * bytesPerMs(format);
  const count = Math.ceil(audio.length / frameBytes);
  const padded = silence(format, count * FRAME_MS);
  padded.set(audio);
  return Array.from({ length: count }, (_, index) => padded.subarray(index * frameBytes, (index + 1) * frameBytes));
}

/** The sound in a repertoire. Unlike the repertoire, it can cross to another thread. */
export interface Clips {
  turns: Uint8Array[];
  acknowledgement: Uint8Array;
}

/** Blocks while it synthesises or reads. Without files, the callers speak built-in sentences. */
export function prepareClips({ formats: [format] }: Dialect, files: string[]): Clips {
  const turns =
    files.length > 0
      ? files.flatMap((file) => speechIn(file, format))
      : SENTENCES.map((text) => synthesise(text, format));
  return { turns, acknowledgement: synthesise(ACKNOWLEDGEMENT, format) };
}

export function repertoireOf({ formats: [format], continuous }: Dialect, clips: Clips): Repertoire {
  const quiet = silence(format, FRAME_MS);
  return {
    format,
    utterances: clips.turns.map((clip) => framesOf(clip, format)),
    acknowledgement: framesOf(clips.acknowledgement, format),
    silence: quiet,
    muted: continuous ? quiet : undefined,
  };
}

export function prepareRepertoire(dialect: Dialect, files: string[]): Repertoire {
  return repertoireOf(dialect, prepareClips(dialect, files));
}
