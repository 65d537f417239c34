// What stands between a call and whoever decides what is said on it: a simulated person, or a recording.
import type { AudioFormat } from "../media/audio/format.ts";
import type { ClientEvent, Echo, ServerEvent, SessionSettings } from "../media/dialects/dialect.ts";

/** `clean` closes as the protocol asks. `halfOpen` stops reading and writing, and tells nobody. */
export type Exit = "clean" | "reset" | "halfOpen";

/** What a script can do with its present connection. */
export interface Line {
  /** False if the dialect has no message for the event. */
  send(event: ClientEvent): boolean;
  leave(how: Exit): void;
  /** Resets the connection, and dials again after `afterMs`, asking to resume the session. */
  reconnect(afterMs: number): void;
  /** Adds one to the run's `acts` under this name. */
  count(act: string): void;
}

/** One caller's side of a conversation. It has no socket and reads no clock, and outlives a reconnect. */
export interface Script {
  /** Of the audio that it speaks. */
  readonly format: AudioFormat;
  readonly settings: SessionSettings;
  /** The target is ready: at first, and after each reconnect. */
  begin(line: Line, echo: Echo, nowMs: number): void;
  /** Called every 20 ms, whatever the target does. Returns the audio to send now, if any. */
  speak(nowMs: number): Buffer | undefined;
  /** `audio` is reused once this returns. */
  hear(audio: Uint8Array, format: AudioFormat, nowMs: number): void;
  /** Every event but audio, after `begin`. */
  event(event: ServerEvent, nowMs: number): void;
}
