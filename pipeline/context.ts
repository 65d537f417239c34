// What a call knows, kept outside any engine, and its compaction: older entries give way to a summary.
import { z } from "zod";
import type { Message } from "./turns/transcript.ts";

export const compactionSettings = z.strictObject({
  at: z.number().gt(0).max(1).default(0.8).describe("The share of the context limit at which compaction begins."),
  keep: z.int().min(0).default(6).describe("The most recent messages, which are kept word for word."),
  summaryChars: z.int().min(100).default(4000).describe("The longest summary."),
});
export type CompactionSettings = z.output<typeof compactionSettings>;

/** Past either limit the oldest entries are forgotten. That happens only when compaction is killed or failing. */
const MAX_CHARS = 1_000_000;
const MAX_ENTRIES = 20_000;
/** The summary and the kept messages each take at most this share of the old context, so that it does shrink. */
const MAX_SHARE = 0.25;

/** New text for one entry. Empty text removes it. */
export interface Revision {
  old: Message;
  /** Which of the entries that equal `old`: 1 is the newest. */
  fromEnd: number;
  text: string;
}

export class Context {
  readonly entries: Message[] = [];
  #chars = 0;

  constructor(entries: readonly Message[]) {
    for (const entry of entries) this.add(entry);
  }

  add(entry: Message): void {
    this.entries.push(entry);
    this.#chars += entry.text.length;
    while (this.#chars > MAX_CHARS || this.entries.length > MAX_ENTRIES) {
      this.#chars -= this.entries.shift()!.text.length;
    }
  }

  /** Absent if nothing would change, as when the entry has gone into a summary. */
  revised({ old, fromEnd, text }: Revision): Context | undefined {
    const target = this.entries.filter((entry) => entry.role === old.role && entry.text === old.text).at(-fromEnd);
    if (!target || text === old.text) return undefined;
    return new Context(this.entries.flatMap((entry) => (entry !== target ? entry : text ? { ...old, text } : [])));
  }

  /** What to summarise, and what to keep. Add to `kept` whatever is said meanwhile. */
  split({ keep, summaryChars }: CompactionSettings): { older: Message[]; kept: Context; maxChars: number } {
    const shareChars = Math.ceil(this.#chars * MAX_SHARE);
    let cut = this.entries.length;
    for (let keptChars = 0; cut > Math.max(0, this.entries.length - keep); cut--) {
      keptChars += this.entries[cut - 1]!.text.length;
      if (keptChars > shareChars) break;
    }
    const kept = new Context(this.entries.slice(cut));
    return { older: this.entries.slice(0, cut), kept, maxChars: Math.min(summaryChars, shareChars) };
  }

  /** This context, after a summary of what came before it. */
  after(summary: string): Context {
    return new Context([{ role: "system", text: summary }, ...this.entries]);
  }
}
