// The hard limit: several broken sessions close together stop a launch at once, ahead of the judge.
// Sessions are lined up as they began, with those still running counted as sound. Failures end first, so counting
// only ended sessions would make a rare fault look like a common one.
import { LEG_ENDS, type EvidenceRecord, type LegEvidence } from "../../telemetry/records.ts";
import type { Failure } from "./ramp.ts";
import type { LimitSettings } from "./settings.ts";

const REMEMBERED_SESSIONS = 5000;
/** A second of speech: less says little about lateness. */
const LEAST_AUDIBLE_FRAMES = 50;

interface Break {
  how: string;
  engine: string;
  byAddress: boolean;
}

const lateShare = (leg: LegEvidence): number => leg.lateFrames / Math.max(leg.audibleFrames, LEAST_AUDIBLE_FRAMES);

export class HardLimits {
  settings: LimitSettings;
  /** In the order that they began. */
  readonly #sessions = new Map<string, Break | undefined>();
  #unchecked = false;

  constructor(settings: LimitSettings) {
    this.settings = settings;
  }

  open(session: string): void {
    if (!this.#sessions.has(session)) this.#sessions.set(session, undefined);
    if (this.#sessions.size > REMEMBERED_SESSIONS) this.#sessions.delete(this.#sessions.keys().next().value!);
  }

  add({ session, band, primary, shadow }: EvidenceRecord): void {
    if (!shadow || !this.#sessions.has(session)) return;
    const how = this.#howBroken(shadow, primary, band);
    if (!how) return;
    this.#sessions.set(session, { how, engine: shadow.engine, byAddress: shadow.engineOrigin === "address" });
    this.#unchecked = true;
  }

  /** Reports each failure once, so that a launch can go on after isolating its engine. */
  check(): Failure | undefined {
    if (!this.#unchecked) return undefined;
    this.#unchecked = false;
    const { sessions, share } = this.settings;
    const breaks = [...this.#sessions.values()].flatMap((broken, place) => (broken ? [{ ...broken, place }] : []));
    for (let first = 0; first + sessions <= breaks.length; first++) {
      const run = breaks.slice(first, first + sessions);
      const length = run.at(-1)!.place - run[0]!.place + 1;
      if (sessions * 100 < length * share) continue;
      const hows = [...new Set(run.map(({ how }) => how))].join(", ");
      const { engine, byAddress } = run[0]!;
      const confined = engine !== "" && breaks.slice(first).every((broken) => broken.engine === engine);
      const where = confined ? ` on engine ${engine}` : "";
      const text = `Hard limit: ${sessions} of ${length} sessions in a row broke${where}: ${hows}.`;
      for (const session of this.#sessions.keys()) this.#sessions.set(session, undefined);
      return { text, confinedTo: confined ? [{ engine, byAddress }] : [] };
    }
    return undefined;
  }

  #howBroken(shadow: LegEvidence, primary: LegEvidence, band: number): string | undefined {
    const { end, setupMs } = shadow;
    if (end !== undefined && end !== "quota" && LEG_ENDS[end] === "backend") {
      return `${band === 0 && setupMs === undefined ? "failed setup" : "ended early"} (${end})`;
    }
    return (lateShare(shadow) - lateShare(primary)) * 100 > this.settings.lateFrames ? "late frames" : undefined;
  }
}
