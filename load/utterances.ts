// What simulated callers say: synthesised sentences or a user's recordings, encoded for the wire once for all of them.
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

/** Sound kept on either side of speech cut from a recording, so that soft edges survive. */
const MARGIN_MS = 100;

export interface Frame {
  audio: Buffer;
  /** The whole wire message that carries `audio`. */
  message: Buffer;
}

export interface Repertoire {
  format: AudioFormat;
  /** One for each turn. */
  utterances: Frame[][];
  silence: Frame;
}

/** Cuts a recording at its pauses, so that a long one makes many turns. */
function speechIn(path: string, format: AudioFormat): Uint8Array[] {
  const audio = readWav(path, format);
  const detector = new SpeechDetector();
  const endByStartMs = new Map<number, number>();
  detector.feed(audio, format);
  while (detector.next()) if (detector.speaking) endByStartMs.set(detector.startMs, detector.endMs);
  if (endByStartMs.size === 0) {
    throw new InputError("no_speech", `Found no speech in ${path}. Give a recording of somebody talking.`);
  }
  const offsetOf = (ms: number): number => Math.max(0, Math.round(ms)) * bytesPerMs(format);
  return [...endByStartMs].map(([start, end]) =>
    audio.subarray(offsetOf(start - MARGIN_MS), offsetOf(end + MARGIN_MS)),
  );
}

/** Blocks while it synthesises or reads. Without files, the callers speak built-in sentences. */
export function prepareRepertoire(dialect: Dialect, files: string[]): Repertoire {
  const [format] = dialect.formats;
  const encoder = dialect.clientEncoder();
  const frameBytes = FRAME_MS * bytesPerMs(format);

  function frameOf(sound: Uint8Array): Frame {
    const audio = silence(format, FRAME_MS);
    audio.set(sound);
    const message = Buffer.alloc(encoder.audioMessageBytes(frameBytes));
    encoder.writeAudio(audio, message, 0);
    return { audio, message };
  }

  const clips =
    files.length > 0
      ? files.flatMap((file) => speechIn(file, format))
      : SENTENCES.map((text) => synthesise(text, format));
  const utterances = clips.map((clip) =>
    Array.from({ length: Math.ceil(clip.length / frameBytes) }, (_, index) =>
      frameOf(clip.subarray(index * frameBytes, (index + 1) * frameBytes)),
    ),
  );
  return { format, utterances, silence: frameOf(new Uint8Array()) };
}
