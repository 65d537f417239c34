// Judges one shadow against the primary from evidence records. It may be asked after every record.
import type { EvidenceRecord } from "../../telemetry/records.ts";
import { passes, reasonFor, resultFor, suspect } from "./findings.ts";
import { endedByRouter, type Gate, limitGate, MEDIAN_GATE, pairedGates } from "./gates.ts";
import { type Extent, locate } from "./locate.ts";
import type { JudgeSettings } from "./settings.ts";
import { Slices, type Test } from "./slices.ts";
import { proofAt } from "./tally.ts";
import { lagMs, meanOverTurns, primaryWasMute, TurnsApart } from "./turns.ts";
import type { Decision, GateResult, Inapplicable, Reason, Verdict, VerdictState } from "./verdict.ts";
import { percentText, sessionsText } from "./words.ts";

/** What an early step needs where there is no median gate to pass. */
const LEAST_SESSIONS = 10;
const MOST_REASONS = 20;
/** Any candidate beats a primary that is not heard. Over this share of sessions, that is no chance but a wrong hookup. */
const MOST_MUTE = 0.05;

export interface JudgeOptions {
  shadow: string;
  settings: JudgeSettings;
  inapplicable?: Inapplicable;
}

const isQuota = (test: Test): boolean => test.gate.metric === "quota";
const onEngine = (test: Test): boolean => test.slice.label.engine !== undefined;
const overMargin = (test: Test): boolean => suspect(test) || (test.whole.tally.mean ?? -Infinity) > test.gate.margin;

export class Judge {
  readonly #shadow: string;
  readonly #settings: JudgeSettings;
  readonly #gates: Gate[] = [];
  readonly #inapplicable: GateResult[] = [];
  readonly #slices: Slices;
  readonly #passProof: number;
  readonly #turns: TurnsApart;
  readonly #suspects = new Set<Test>();
  /** Engines that named themselves, rather than being known by address. */
  readonly #named = new Set<string>();
  #sessions = 0;
  #leftOut = 0;
  #mute = 0;

  constructor({ shadow, settings, inapplicable = {} }: JudgeOptions) {
    this.#shadow = shadow;
    this.#settings = settings;
    const limits = settings.limits.map((limit) => limitGate(limit, settings.gates));
    for (const gate of [...pairedGates(settings.gates, "the primary"), ...limits]) {
      const cause = inapplicable[gate.metric] ?? inapplicable.gates?.[gate.name];
      if (cause === undefined) this.#gates.push(gate);
      else {
        const text = `Not judged: ${cause}.`;
        this.#inapplicable.push({ gate: gate.name, state: "inapplicable", margin: gate.margin, sessions: 0, text });
      }
    }
    this.#slices = new Slices(this.#gates, settings.falseFail / 100);
    this.#passProof = proofAt(settings.falsePass / 100);
    this.#turns = new TurnsApart(settings.gates.response.by);
  }

  /** Takes each record once, as `StartOrder` admits it. Those of other shadows and of the primary alone are ignored. */
  add(record: EvidenceRecord): void {
    const { shadow, primary, band } = record;
    if (!shadow || record.labels.leg !== this.#shadow) return;
    if (endedByRouter(shadow) || endedByRouter(primary)) {
      if (band === 0) this.#leftOut++;
      return;
    }
    if (band === 0) {
      this.#sessions++;
      this.#turns.add(shadow, primary);
      if (primaryWasMute(shadow, primary)) this.#mute++;
    }
    const slices = this.#slices.of(record, shadow.engine);
    const engine = this.#slices.hasEngine(shadow.engine) ? shadow.engine : "";
    if (shadow.engineOrigin === "header" || shadow.engineOrigin === "event") this.#named.add(engine);

    this.#gates.forEach((gate, index) => {
      const score = gate.score(shadow, primary, band);
      if (score === undefined) return;
      for (const { tests } of slices) {
        const test = tests[index]!;
        test.add(score, engine);
        if (suspect(test) && !isQuota(test)) this.#suspects.add(test);
        else this.#suspects.delete(test);
      }
    });
    const sessionLagMs = meanOverTurns(lagMs, shadow, primary);
    if (sessionLagMs === undefined) return;
    for (const { lag } of slices) {
      lag.sessions++;
      lag.sumMs += sessionLagMs;
    }
  }

  /** The verdict without its intervals and words, which cost far more than it does. */
  decision(): Decision {
    const { tests } = this.#slices.overall;
    const quotaHold = tests.some((test) => isQuota(test) && overMargin(test));
    const extents = this.#extents();
    const found = new Set(extents.values());
    if (found.has("wide") || found.has("engines")) {
      const sick = found.has("wide") ? [] : this.#failing().filter((test) => extents.get(test.gate) === "engines");
      const engines = new Set(sick.flatMap(({ slice }) => slice.label.engine ?? []));
      const confinedTo = [...engines].map((engine) => ({ engine, byAddress: !this.#named.has(engine) }));
      return { state: "fail", mayAdvance: false, mayFinish: false, confinedTo, quotaHold };
    }
    const clear = tests.length > 0 && this.#suspects.size === 0 && !quotaHold;
    const median = tests.find(({ gate }) => gate.name === MEDIAN_GATE);
    const mayAdvance =
      clear && (median ? this.#passes(median) : this.#sessions >= LEAST_SESSIONS && !tests.some(overMargin));
    const mayFinish = clear && tests.every((test) => this.#passes(test));
    return {
      state: mayFinish ? "pass" : "undecided",
      mayAdvance: mayAdvance || mayFinish,
      mayFinish,
      confinedTo: [],
      quotaHold,
    };
  }

  verdict(): Verdict {
    const decision = this.decision();
    const gates = this.#slices.overall.tests.map((test) => resultFor(test, this.#stateOf(test), this.#passProof));
    const reasons = {
      fail: () => this.#whyFailed(decision),
      undecided: () => this.#whatLacks(),
      pass: () => this.#whyPassed(),
    }[decision.state]();
    return {
      shadow: this.#shadow,
      ...decision,
      sessions: this.#sessions,
      leftOut: this.#leftOut,
      engines: this.#slices.engines.length,
      reasons,
      gates: [...gates, ...this.#inapplicable],
    };
  }

  #failing(): Test[] {
    return [...this.#suspects].filter((test) => test.fails);
  }

  /** For each gate that fails somewhere, how far the failure reaches. */
  #extents(): Map<Gate, Extent> {
    const extents = new Map<Gate, Extent>();
    const failing = this.#failing();
    this.#slices.overall.tests.forEach((overall, index) => {
      const own = failing.filter(({ gate }) => gate === overall.gate);
      if (own.length === 0) return;
      const engines = this.#slices.engines.map(({ tests }) => tests[index]!);
      extents.set(overall.gate, locate(own, overall, engines));
    });
    return extents;
  }

  #passes(test: Test): boolean {
    return passes(test, this.#passProof) && !(this.#needsTurns(test) && (this.#tooManyApart() || this.#tooManyMute()));
  }

  #needsTurns({ gate }: Test): boolean {
    return gate.metric === "response" || gate.metric === "unanswered";
  }

  #tooManyApart(): boolean {
    const { total, apart, excess } = this.#turns;
    return apart * 100 > total * this.#settings.maxApart || excess * 100 > total * this.#settings.maxApartExcess;
  }

  #tooManyMute(): boolean {
    return this.#mute > MOST_MUTE * this.#sessions;
  }

  #stateOf(test: Test): VerdictState {
    if (test.fails && !isQuota(test)) return "fail";
    return this.#passes(test) ? "pass" : "undecided";
  }

  #explain(tests: Test[]): Reason[] {
    return tests.slice(0, MOST_REASONS).map((test) => reasonFor(test, this.#passProof));
  }

  /** A confined failure names its engines and not the figures that they drag down. A wide one starts from the widest. */
  #whyFailed({ confinedTo }: Decision): Reason[] {
    if (confinedTo.length === 0) {
      const failing = this.#failing().toSorted(
        (a, b) => Number(onEngine(a)) - Number(onEngine(b)) || b.whole.tally.count - a.whole.tally.count,
      );
      return this.#explain(failing);
    }
    const sick = this.#failing().filter(({ slice }) => confinedTo.some(({ engine }) => engine === slice.label.engine));
    return this.#explain(sick).map((reason) => {
      const caveat = this.#named.has(reason.engine!)
        ? ""
        : " It is known only by its address, so it may be a load balancer.";
      return { ...reason, text: `${reason.text} The rest of the pool does not show this.${caveat}` };
    });
  }

  #whyPassed(): Reason[] {
    const text = `Every gate is within its margin after ${sessionsText(this.#sessions)}. What was said is not judged.`;
    return [{ gate: "evidence", text }, ...this.#explain(this.#slices.overall.tests)];
  }

  #whatLacks(): Reason[] {
    const { tests } = this.#slices.overall;
    if (tests.length === 0)
      return [{ gate: "evidence", text: "Every gate is switched off or inapplicable, so nothing can be shown." }];
    const leftOut =
      this.#leftOut === 0
        ? []
        : [{ gate: "evidence", text: `Left out because the router ended a leg: ${sessionsText(this.#leftOut)}.` }];
    if (this.#sessions === 0)
      return [{ gate: "evidence", text: "No shadowed session has been judged yet." }, ...leftOut];

    const refused = tests.filter((test) => isQuota(test) && overMargin(test));
    const quota = this.#explain(refused).map((reason) => ({
      ...reason,
      text: `The candidate is refusing sessions for quota: raise its quota or lower the share. ${reason.text}`,
    }));
    const suspects = [...this.#suspects].toSorted((a, b) => Number(onEngine(b)) - Number(onEngine(a)));
    const suspicions = this.#explain(suspects).map((reason, index) =>
      suspects[index]!.fails
        ? { ...reason, text: `${reason.text} A few more sessions will show whether particular engines cause it.` }
        : reason,
    );
    const open = tests.filter(
      (test) => !passes(test, this.#passProof) && !refused.includes(test) && !this.#suspects.has(test),
    );
    const longestFirst = this.#explain(open).toSorted(
      (a, b) => (b.moreSessions ?? Number.MAX_VALUE) - (a.moreSessions ?? Number.MAX_VALUE),
    );
    return [
      ...quota,
      ...suspicions,
      ...this.#whyMute(),
      ...this.#whyApart(),
      ...this.#whySpoiled(),
      ...longestFirst,
      ...leftOut,
    ];
  }

  #whyMute(): Reason[] {
    if (!this.#tooManyMute() || !this.#slices.overall.tests.some((test) => this.#needsTurns(test))) return [];
    const text =
      `The primary made no sound in ${percentText(this.#mute / this.#sessions)} of sessions, so its replies cannot be compared. ` +
      "One-way Twilio streams need a route with `protocol: twilio-fork`, and a tap must be given the agent's audio too.";
    return [{ gate: MEDIAN_GATE, text }];
  }

  #whySpoiled(): Reason[] {
    const { total, spoiled } = this.#turns;
    if (spoiled <= total) return [];
    const text = `The router lagged during ${spoiled} turns, which are left out, and only ${total} remain. Give it more processor time or fewer sessions.`;
    return [{ gate: "evidence", text }];
  }

  #whyApart(): Reason[] {
    if (!this.#tooManyApart() || !this.#slices.overall.tests.some((test) => this.#needsTurns(test))) return [];
    const { total, apart, excess } = this.#turns;
    const { maxApart, maxApartExcess } = this.#settings;
    const text =
      `${percentText(apart / total)} of turns could not be compared (maxApart is ${maxApart}%), because a leg was already speaking, ` +
      `waited for a tool or was cut short. The candidate's share of such turns, less the primary's, is ${percentText(excess / total)} ` +
      `(maxApartExcess is ${maxApartExcess}%). More sessions like these will not settle it.`;
    return [{ gate: MEDIAN_GATE, text }];
  }
}
