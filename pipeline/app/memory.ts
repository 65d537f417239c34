// What tools keep during a call: facts, and speech that is due later.
import type { CallMemory } from "./call.ts";

const MAX_FACTS = 200;
const MAX_ANNOUNCEMENTS = 20;
const MAX_DELAY_MS = 7 * 86_400_000;

type Announcement = CallMemory["announcements"][number];

export interface MemoryListener {
  changed(memory: CallMemory): void;
  due(text: string): void;
}

export class Memory {
  readonly facts: Map<string, string>;
  readonly #timers = new Map<Announcement, NodeJS.Timeout>();
  readonly #listener: MemoryListener;
  #closed = false;

  constructor(restored: CallMemory | undefined, listener: MemoryListener) {
    this.facts = new Map(Object.entries(restored?.facts ?? {}));
    this.#listener = listener;
    for (const announcement of restored?.announcements ?? []) this.#schedule(announcement);
  }

  snapshot(): CallMemory {
    return { facts: Object.fromEntries(this.facts), announcements: [...this.#timers.keys()] };
  }

  readonly remember = (topic: string, fact: string): void => {
    if (this.#closed) return;
    this.facts.delete(topic);
    this.facts.set(topic, fact);
    if (this.facts.size > MAX_FACTS) this.facts.delete(this.facts.keys().next().value!);
    this.#listener.changed(this.snapshot());
  };

  readonly announce = (text: string, afterMs: number): void => {
    if (this.#closed) return;
    if (this.#timers.size >= MAX_ANNOUNCEMENTS) throw new Error(`a call may have ${MAX_ANNOUNCEMENTS} timers at most`);
    if (!(afterMs <= MAX_DELAY_MS)) throw new Error("a timer may run for a week at most");
    this.#schedule({ text, dueAt: Date.now() + afterMs });
    this.#listener.changed(this.snapshot());
  };

  close(): void {
    this.#closed = true;
    for (const timer of this.#timers.values()) clearTimeout(timer);
  }

  #schedule(announcement: Announcement): void {
    const fire = (): void => {
      this.#timers.delete(announcement);
      this.#listener.due(announcement.text);
      this.#listener.changed(this.snapshot());
    };
    this.#timers.set(announcement, setTimeout(fire, Math.max(0, announcement.dueAt - Date.now())));
  }
}
