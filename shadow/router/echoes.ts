// What each engine of a shadow last said of the session settings that no caller chose. Drift shows here even when the
// candidate has no config URL. Nothing that was said or instructed is kept.
import type { Dialect, SessionSettings } from "../../media/dialects/dialect.ts";
import { isObject, type JsonObject } from "../../media/json.ts";
import { fieldsIn, type Fields } from "../launch/known-good/fields.ts";
import type { ShadowSettings } from "./settings.ts";

export interface EngineEcho {
  shadow: string;
  engine: string;
  /** Wall-clock milliseconds. */
  at: number;
  fields: Fields;
}

/** A shadow's first word on a session's settings. */
export interface Greeting {
  echoed: SessionSettings;
  /** The message that it answers, unless the shadow spoke first. */
  opening: JsonObject | undefined;
  from: Dialect;
  to: Dialect;
}

const MAX_ENGINES = 1024;
const MAX_FIELDS = 64;
/** An engine's config does not change by the session, so most greetings need not be read. */
const READ_EVERY_MS = 1000;

function without(settings: JsonObject, sent: JsonObject): JsonObject {
  const entries = Object.entries(settings).flatMap(([key, value]) => {
    const own = sent[key];
    if (own === undefined) return [[key, value]];
    const rest = isObject(value) && isObject(own) ? without(value, own) : {};
    return Object.keys(rest).length > 0 ? [[key, rest]] : [];
  });
  return Object.fromEntries(entries);
}

function unchosen({ echoed, opening, from, to }: Greeting, shadow: ShadowSettings): JsonObject {
  const [asked] = opening && to.speaksFirst === "client" ? to.decodeClient(opening) : [];
  const sent = asked?.kind === "start" ? asked.settings : {};
  const own = ({ voice, inputFormat, outputFormat, native }: SessionSettings): JsonObject =>
    ({ ...native, voice, inputFormat, outputFormat }) as JsonObject;
  // A model that the config names is often an alias, and the echo tells what stands behind it.
  const callerPicksModel = from === to && shadow.session.model === undefined;
  return { ...without(own(echoed), own(sent)), model: callerPicksModel ? undefined : echoed.model };
}

export class Echoes {
  /** The one heard from longest ago comes first. */
  readonly #latest = new Map<string, EngineEcho>();

  add(shadow: ShadowSettings, engine: string, greeting: Greeting, at: number, hashKey: string): void {
    const key = `${shadow.name} ${engine}`;
    const before = this.#latest.get(key);
    if (before && at - before.at < READ_EVERY_MS) return;
    const fields = Object.entries(fieldsIn(unchosen(greeting, shadow), hashKey)).slice(0, MAX_FIELDS);
    if (fields.length === 0) return;
    this.#latest.delete(key);
    this.#latest.set(key, { shadow: shadow.name, engine, at, fields: Object.fromEntries(fields) });
    if (this.#latest.size > MAX_ENGINES) this.#latest.delete(this.#latest.keys().next().value!);
  }

  list(): EngineEcho[] {
    return [...this.#latest.values()];
  }
}
