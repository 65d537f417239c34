// The kills and withdrawn calls in force. Any router may change its copy, and copies merge in any order to the same
// result. A restore lifts only the kills that it has seen, so a kill made elsewhere at the same moment stands.
import { randomBytes } from "node:crypto";
import { z } from "zod";
import { InputError } from "../../media/errors.ts";
import { killSchema, silences, type Kill, type Place } from "./kills.ts";
import { formatSelector } from "./selector-text.ts";

const MAX_KILLS = 1000;
/** With the two lists, the whole stays within one NATS message. */
const MAX_KILL_BYTES = 600_000;
const MAX_LIFTED = 2000;
const MAX_WITHDRAWN = 1000;

/** Names, each with the time that it was added, oldest first. */
const dated = z.array(z.tuple([z.string(), z.number()]));
type Dated = z.output<typeof dated>;

export const switchesSchema = z.object({
  /** Each under an id of its own. */
  kills: z.array(z.tuple([z.string(), killSchema])),
  /** The ids of kills that no longer hold. */
  lifted: dated,
  /** The hashes of the latest calls that were taken out of shadowing. */
  withdrawn: dated,
});
export type Switches = z.output<typeof switchesSchema>;

function latest(items: Dated, most: number): Dated {
  const inOrder = items.toSorted(([a, aAt], [b, bAt]) => aAt - bAt || (a < b ? -1 : 1));
  const lastAt = new Map(inOrder);
  return [...new Map(inOrder.filter(([name, at]) => lastAt.get(name) === at))].slice(-most);
}

/** They come last even if another router's clock runs ahead. */
function appended(items: Dated, names: string[], now: number, most: number): Dated {
  const at = Math.max(Math.round(now), (items.at(-1)?.[1] ?? 0) + 1);
  return latest([...items, ...names.map((name): Dated[number] => [name, at])], most);
}

export class KillSwitches {
  readonly #kills = new Map<string, Kill>();
  #lifted: Dated = [];
  #withdrawn: Dated = [];

  saved(): Switches {
    return { kills: [...this.#kills], lifted: this.#lifted, withdrawn: this.#withdrawn };
  }

  /** Equal for copies that hold the same. */
  contents(): string {
    return JSON.stringify([[...this.#kills.keys()].toSorted(), this.#lifted, this.#withdrawn]);
  }

  /** Returns whether anything changed. */
  merge({ kills, lifted, withdrawn }: Switches): boolean {
    const before = this.contents();
    const gone = [...this.#lifted, ...lifted];
    for (const [id, kill] of kills) this.#kills.set(id, kill);
    for (const [id] of gone) this.#kills.delete(id);
    this.#lifted = latest(gone, MAX_LIFTED);
    this.#withdrawn = latest([...this.#withdrawn, ...withdrawn], MAX_WITHDRAWN);
    return this.contents() !== before;
  }

  list(): Kill[] {
    return [...this.#byText().values()];
  }

  withdrawn(): string[] {
    return this.#withdrawn.map(([hash]) => hash);
  }

  /** A repeated kill keeps its first time and cause. It gets a new id, since the old may have been lifted elsewhere. */
  add(kill: Kill): void {
    const text = formatSelector(kill.selector);
    const earlier = this.#byText().get(text);
    if (earlier) this.#lift((it) => it === text, Date.parse(kill.time));
    else if (text !== "all" && this.#full()) {
      const { size } = this.#kills;
      throw new InputError("too_many_kills", `${size} kills are in force. Use \`kill all\`, or restore some.`);
    }
    this.#kills.set(randomBytes(8).toString("hex"), earlier ?? kill);
  }

  withdraw(callHash: string, now: number): void {
    this.#withdrawn = appended(this.#withdrawn, [callHash], now, MAX_WITHDRAWN);
  }

  /** Lifts the kill with this text, or every kill for `all`, and returns the texts of those lifted. */
  lift(text: string, now: number): string[] {
    return this.#lift((it) => text === "all" || it === text, now);
  }

  /** The texts of the kills that leave this shadow no session. */
  silencing(place: Place): string[] {
    return [...this.#byText()].flatMap(([text, { selector }]) => (silences(selector, place) ? [text] : []));
  }

  #lift(chosen: (text: string) => boolean, now: number): string[] {
    const kills = [...this.#kills].filter(([, { selector }]) => chosen(formatSelector(selector)));
    const ids = kills.map(([id]) => id);
    for (const id of ids) this.#kills.delete(id);
    this.#lifted = appended(this.#lifted, ids, now, MAX_LIFTED);
    return kills.map(([, { selector }]) => formatSelector(selector));
  }

  #full(): boolean {
    return this.#kills.size >= MAX_KILLS || Buffer.byteLength(JSON.stringify([...this.#kills])) > MAX_KILL_BYTES;
  }

  /** Two routers may have killed the same thing. The earlier is shown. */
  #byText(): Map<string, Kill> {
    const first = new Map<string, Kill>();
    for (const kill of [...this.#kills.values()].toSorted((a, b) => Date.parse(a.time) - Date.parse(b.time))) {
      const text = formatSelector(kill.selector);
      if (!first.has(text)) first.set(text, kill);
    }
    return first;
  }
}
