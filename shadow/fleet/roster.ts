// The other routers, as each last described itself. Every message carries its sender's description.

export interface Member {
  /** New at each start. */
  id: string;
  name: string;
  site: string;
  configHash: string;
  draining: boolean;
  /** A digest of the kills that all of its workers have confirmed. Absent while one has yet to. */
  obeys?: string;
  /** By shadow: the places under `maxSessions` that it holds or is asking for. */
  places: Record<string, number>;
  /** By shadow: why its known-good check does not pass. */
  holds: Record<string, string | undefined>;
}

/** How long a router that vanished without a word is still listed. */
const REMEMBERED_MS = 10 * 60_000;

export class Roster {
  readonly #members = new Map<string, { member: Member; heardMs: number; taken?: number }>();
  readonly #leaseMs: number;

  constructor(leaseMs: number) {
    this.#leaseMs = leaseMs;
  }

  heard(member: Member): void {
    this.#members.set(member.id, { ...this.#members.get(member.id), member, heardMs: performance.now() });
  }

  /** Notes how many of a router's records have been taken, and returns the count before. */
  takeUpTo({ id }: Member, count: number): number {
    const entry = this.#members.get(id)!;
    const { taken = 0 } = entry;
    entry.taken = Math.max(taken, count);
    return taken;
  }

  left({ id }: Member): void {
    this.#members.delete(id);
  }

  /** A silent router is left out once another has its name, since that is the same router restarted. */
  all(ownName: string): (Member & { silentMs: number })[] {
    const nowMs = performance.now();
    const names = new Set([ownName, ...this.shadowing().map(({ name }) => name)]);
    for (const [id, { member, heardMs }] of this.#members) {
      if (nowMs - heardMs >= (names.has(member.name) ? this.#leaseMs : REMEMBERED_MS)) this.#members.delete(id);
    }
    return [...this.#members.values()].map(({ member, heardMs }) => ({ ...member, silentMs: nowMs - heardMs }));
  }

  /** Those whose lease may not have ended. */
  shadowing(): Member[] {
    const nowMs = performance.now();
    return [...this.#members.values()].flatMap(({ member, heardMs }) =>
      nowMs - heardMs < this.#leaseMs ? member : [],
    );
  }
}
