// The rules of a launch. Findings and elapsed time go in; the share to copy, and each change with its cause, come out.
import type { Decision, SickEngine, Verdict } from "../../analyzers/judge/verdict.ts";
import { InputError } from "../../media/errors.ts";
import type { Share } from "../policy.ts";
import { whyNotIsolate } from "./isolation.ts";
import { isUnderWay, type Phase, type RampState } from "./ramp-state.ts";
import type { LaunchSettings, Step } from "./settings.ts";

export interface Plan {
  steps: Step[];
  settings: LaunchSettings;
}

/** Something that is wrong with the candidate, and the engines that account for all of it, if any do. */
export interface Failure {
  text: string;
  confinedTo: SickEngine[];
}

export interface Findings {
  /** On the sessions of this step alone. The verdict costs far more than the decision, so it is asked for last. */
  evidence: { decision(): Decision; verdict(): Verdict };
  limit?: Failure;
  harm?: string;
  /** Causes to stay at this step, whatever the evidence says. */
  holds: string[];
  /** Some evidence has yet to be judged, and may change the verdict. */
  catchingUp: boolean;
  /** Shadow time spent since the last tick. */
  spentMs: number;
  /** The engines seen since the last tick. */
  engines: string[];
}

export interface Change {
  action: Exclude<Phase, "running"> | "started" | "advanced" | "resumed" | "isolated" | "held" | "released";
  text: string;
}

const MAX_ENGINES = 1024;

export function describeStep({ percent, regions }: Pick<Step, "percent" | "regions">): string {
  return `${percent}%${regions ? ` of ${regions.join(", ")}` : ""}`;
}

export class Ramp {
  readonly state: RampState;
  #plan: Plan;

  constructor(plan: Plan, state: RampState) {
    this.#plan = plan;
    this.state = state;
  }

  /** Names the sessions that count as evidence now. It changes with each step, and whenever evidence restarts. */
  get label(): string {
    return `${this.state.id}.${this.state.step + 1}.${this.state.round}`;
  }

  get #step(): Step {
    return this.#plan.steps[this.state.step] ?? this.#plan.steps.at(-1)!;
  }

  get #next(): Step | undefined {
    return this.#plan.steps[this.state.step + 1];
  }

  share(): Share {
    const { percent, regions } = this.#step;
    const { phase } = this.state;
    if (phase === "passed") return { percent: this.#plan.settings.finishPercent, regions, step: "" };
    return isUnderWay(phase) && phase !== "killed" ? { percent, regions, step: this.label } : { percent: 0, step: "" };
  }

  /** Whatever copies sessions is guarded, so a paused launch can still be stopped by what it finds. */
  tick(elapsedMs: number, findings: Findings): Change | undefined {
    const { state } = this;
    if (!isUnderWay(state.phase)) return undefined;
    state.spentMs += findings.spentMs;
    for (const engine of findings.engines) {
      if (state.engines.length < MAX_ENGINES && !state.engines.includes(engine)) state.engines.push(engine);
    }
    if (state.phase === "killed") return undefined;
    if (state.phase === "running") state.ranMs += elapsedMs;
    const mayProgress = state.phase === "running" && !findings.catchingUp;
    return this.#guard(findings) ?? (mayProgress ? this.#progress(findings) : undefined);
  }

  /** What stands between a running launch and its next step; empty if nothing does. */
  waitingFor({ evidence, holds }: Pick<Findings, "evidence" | "holds">): string[] {
    const { hold, sessions } = this.#step;
    const verdict = evidence.verdict();
    return [
      ...holds,
      ...(this.#proven(verdict) ? [] : [verdict.reasons[0]!.text]),
      ...(verdict.sessions < sessions ? [`${verdict.sessions} of ${sessions} sessions have been judged.`] : []),
      ...(this.state.ranMs < hold ? [`${Math.ceil((hold - this.state.ranMs) / 1000)} s of the hold are left.`] : []),
    ];
  }

  started(): Change {
    return this.#enter(0, "started");
  }

  pause(text: string = "The share stays as it is until `launch resume`."): Change {
    this.#expect("pause", ["running", "awaiting_approval"]);
    return this.#become("paused", text);
  }

  resume(): Change {
    this.#expect("resume", ["paused", "killed"]);
    // What was killed has probably been mended since, so what was measured before says nothing about it.
    if (this.state.phase === "killed") return this.#enter(this.state.step, "resumed");
    return this.#become("running", `Going on at ${describeStep(this.#step)}.`);
  }

  approve(): Change {
    this.#expect("approve", ["awaiting_approval"]);
    return this.#enter(this.state.step + 1, "advanced");
  }

  abort(): Change {
    this.#expect("abort", ["running", "paused", "awaiting_approval", "killed"]);
    return this.#become("aborted", "The launch was aborted, and the share is 0%.");
  }

  /** A kill of the whole shadow takes the share to 0; one of a part of it pauses. Either needs `resume`. */
  killed(selector: string, whole: boolean): Change | undefined {
    const { phase } = this.state;
    if (!isUnderWay(phase) || phase === "killed") return undefined;
    if (whole) return this.#become("killed", `Killed by ${selector}. To go on: \`restore\`, then \`launch resume\`.`);
    return phase === "paused" ? undefined : this.pause(`Paused by the kill of ${selector}, until \`launch resume\`.`);
  }

  /** The engine's sessions count again from here on. */
  readmit(engine: string): void {
    this.state.isolated = this.state.isolated.filter((isolated) => isolated.engine !== engine);
  }

  /** `changed`: the backends, steps or gates differ, so the evidence so far is of something else. */
  replan(plan: Plan, changed: boolean): Change | undefined {
    this.#plan = plan;
    const { state } = this;
    if (!changed || !isUnderWay(state.phase)) return undefined;
    state.step = Math.min(state.step, plan.steps.length - 1);
    this.#restartEvidence();
    if (state.phase === "killed") return undefined;
    return this.#become("paused", "Its config changed, so this step's evidence restarts. Go on with `launch resume`.");
  }

  #guard({ evidence, limit, harm }: Findings): Change | undefined {
    if (harm) return this.#become("rolled_back", `Shadowing harms callers. ${harm}`);
    if (limit) return this.#contain(limit);
    const decision = evidence.decision();
    if (decision.state === "fail") return this.#contain({ ...decision, text: evidence.verdict().reasons[0]!.text });
    const { budgetMinutes = Infinity } = this.#plan.settings;
    if (this.state.spentMs < budgetMinutes * 60_000) return undefined;
    return this.#become("out_of_budget", `The budget of ${budgetMinutes} shadow minutes is spent.`);
  }

  #contain({ text, confinedTo }: Failure): Change {
    if (confinedTo.length === 0) return this.#become("rolled_back", text);
    const { state } = this;
    const refusal = whyNotIsolate(confinedTo, state, this.#plan.settings);
    if (refusal) return this.#become("rolled_back", `${text} ${refusal}`);
    state.isolated.push(...confinedTo.map(({ engine }) => ({ engine, text })));
    this.#restartEvidence();
    if (state.phase === "awaiting_approval") state.phase = "running";
    const names = confinedTo.map(({ engine }) => engine).join(", ");
    return { action: "isolated", text: `Isolated ${names}, and restarted this step's evidence. ${text}` };
  }

  #progress(findings: Findings): Change | undefined {
    const { state } = this;
    const { evidence } = findings;
    const next = this.#next;
    const mayBeDone = state.ranMs >= this.#step.hold && this.#proven(evidence.decision());
    if (mayBeDone && this.waitingFor(findings).length === 0) {
      if (!next) return this.#become("passed", evidence.verdict().reasons[0]!.text);
      if (!next.approval) return this.#enter(state.step + 1, "advanced");
      return this.#become("awaiting_approval", `Ready for ${describeStep(next)}. Go on with \`launch approve\`.`);
    }
    if (state.ranMs >= this.#step.hold + this.#plan.settings.timeout) {
      return this.#become("timed_out", `The step was still undecided at its timeout. ${this.waitingFor(findings)[0]}`);
    }
    const [hold] = findings.holds;
    if ((hold !== undefined) === state.held) return undefined;
    state.held = !state.held;
    return hold ? { action: "held", text: hold } : { action: "released", text: "Nothing holds the ramp now." };
  }

  #proven({ mayAdvance, mayFinish }: Decision): boolean {
    return this.#next ? mayAdvance : mayFinish;
  }

  #enter(step: number, action: Change["action"]): Change {
    this.state.step = step;
    this.#restartEvidence();
    const text = `Step ${step + 1} of ${this.#plan.steps.length}: copying ${describeStep(this.#step)}.`;
    return { ...this.#become("running", text), action };
  }

  #restartEvidence(): void {
    this.state.round++;
    this.state.ranMs = 0;
  }

  #become(phase: Phase, text: string): Change {
    Object.assign(this.state, { phase, text, held: false });
    return { action: phase === "running" ? "resumed" : phase, text };
  }

  #expect(verb: string, phases: Phase[]): void {
    const { phase, text } = this.state;
    if (phases.includes(phase)) return;
    throw new InputError("wrong_phase", `cannot ${verb} a launch that is ${phase.replaceAll("_", " ")}. ${text}`);
  }
}
