// A recording on disk: JSON Lines, with a header and then entries in the order they happened. See docs/recording.md.
import { z } from "zod";
import type { AudioFormat } from "../../media/audio/format.ts";
import type { ClientEvent, ServerEvent } from "../../media/dialects/dialect.ts";
import { keepingSettings } from "./settings.ts";

export const FORMAT = { format: "understudy-recording", version: 1 } as const;

export const recordingHeader = z.object({
  session: z.string(),
  callHash: z.string(),
  /** When the call began, in milliseconds since 1970. */
  at: z.number(),
  protocol: z.string(),
  keep: keepingSettings.shape.keep,
  labels: z.object({ route: z.string(), region: z.string(), source: z.string() }),
});
export type RecordingHeader = z.output<typeof recordingHeader>;

export type Speaker = "caller" | "agent";

/** `t` is the call's age in milliseconds. */
export type Entry = { t: number } & (
  | { from: "caller"; event: ClientEvent }
  | { from: "agent"; event: ServerEvent }
  /** Holds for this speaker's audio until the next. */
  | { from: Speaker; audioFormat: AudioFormat }
  /** In base64. */
  | { from: Speaker; audio: string }
  /** Stands for audio in a timing-only recording: a digit for each frame, 1 if it held speech. */
  | { from: Speaker; speech: string }
  /** How the call ended, or why recording it stopped. A recording that was cut off by a crash has none. */
  | { end: string }
);
