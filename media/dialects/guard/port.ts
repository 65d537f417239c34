// What a guard tells the leg that owns it.
import type { JsonObject } from "../../json.ts";

export interface GuardPort {
  /** The session's setup, to be written at once; a dialect may need no message. Called once at most. */
  open(messages: JsonObject[]): void;
  /** To be written in order with the audio, and not before `ready`. */
  send(message: JsonObject): void;
  /** The shadow can take audio now. Called once at most, after `open`. */
  ready(): void;
  /** A message or setting was kept from the shadow. `cause` is one of the tokens in docs/read-only.md. */
  dropped(cause: string): void;
  toolAnswered(name: string, standIn: boolean): void;
  /** Settings that the shadow's dialect cannot express. Each is named once. */
  untranslated(names: string[]): void;
}
