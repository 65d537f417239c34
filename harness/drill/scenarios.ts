// The six drills: what each breaks, and what the product must do about it.
import type { z } from "zod";
import type { faults } from "../../pipeline/faults.ts";
import { LEASE_MS } from "../../shadow/policy.ts";
import type { DrillName } from "./names.ts";
import { SHADOW, type Rig } from "./rig.ts";

export interface Scenario {
  fault: string;
  /** The longest that containing it may take. */
  limitMs: number;
  inject(rig: Rig): unknown;
  /** The first thing that the product says is wrong, once it has. */
  finding(rig: Rig): Promise<string | undefined>;
  /** What a right finding looks like. */
  expected: RegExp;
  contained(rig: Rig): Promise<boolean>;
  repair(rig: Rig): unknown;
  /** What an operator does after the repair. */
  resume?(rig: Rig): Promise<unknown>;
  recovered(rig: Rig): Promise<boolean>;
}

/** The judge needs some 20 to 40 slow sessions, and they come a few a second. */
const JUDGED_LIMIT_MS = 45_000;
/** A hold is left out: a dead candidate may cause one first, since its config URL has died with it. */
const ALARMS = ["isolated", "rolled_back"];

async function firstAlarm(rig: Rig): Promise<string | undefined> {
  return (await rig.shadow()).changes.find(({ action }) => ALARMS.includes(action))?.text;
}

async function isCopying(rig: Rig, engine?: string): Promise<boolean> {
  const { launch, holds } = await rig.shadow();
  return launch?.phase === "running" && holds.length === 0 && (await rig.candidateSessions(engine)) > 0;
}

const ROLLS_BACK = {
  finding: firstAlarm,
  async contained(rig: Rig): Promise<boolean> {
    const { launch, percent, open } = await rig.shadow();
    return launch?.phase === "rolled_back" && percent === 0 && open === 0;
  },
  resume: (rig: Rig) => rig.launch(),
  recovered: isCopying,
};

function candidateFault(fault: z.input<typeof faults>[number]): Pick<Scenario, "inject" | "repair"> {
  return { inject: (rig) => rig.candidate.setFaults([fault]), repair: (rig) => rig.candidate.setFaults([]) };
}

export const SCENARIOS: Record<DrillName, Scenario> = {
  "slow-engine": {
    fault: "engine e3, one of three, replies 400 ms late",
    limitMs: JUDGED_LIMIT_MS,
    ...candidateFault({ kind: "slow", engines: ["e3"], reply: "400ms" }),
    finding: firstAlarm,
    expected: /^Isolated e3, and/,
    // The launch must go on, on the other engines.
    contained: async (rig) =>
      (await rig.shadow()).launch!.isolated.includes("e3") &&
      (await rig.candidateSessions("e3")) === 0 &&
      isCopying(rig),
    resume: (rig) => rig.serve.admin.post("/api/restore", { selector: { shadow: SHADOW, engine: "e3" } }),
    recovered: (rig) => isCopying(rig, "e3"),
  },
  "dead-shadow": {
    fault: "the candidate's process is killed",
    limitMs: 2000,
    inject: (rig) => rig.candidate.kill(),
    ...ROLLS_BACK,
    expected: /^Hard limit: .* broke: /,
    repair: (rig) => rig.replaceCandidate(),
  },
  "slow-region": {
    fault: "the candidate replies 400 ms late to eu-west, one region of three",
    limitMs: JUDGED_LIMIT_MS,
    ...candidateFault({ kind: "slow", region: "eu-west", reply: "400ms" }),
    ...ROLLS_BACK,
    expected: /^In region eu-west, /,
  },
  "saturated-helper": {
    fault: "a helper service that every reply of the candidate waits for has a queue of 700 ms",
    limitMs: JUDGED_LIMIT_MS,
    ...candidateFault({ kind: "saturate", delay: "700ms" }),
    ...ROLLS_BACK,
    // No one engine or region is to blame.
    expected: /^(?!.*\b(engine|region)\b).* slower than the primary/,
  },
  "config-drift": {
    fault: "engine e2 starts to run another model",
    limitMs: 3000,
    ...candidateFault({ kind: "config", engines: ["e2"], set: { model: "simulated-2" } }),
    finding: async (rig) => (await rig.shadow()).holds[0],
    expected: /^Engine config on e2: model is "simulated-2"/,
    contained: async (rig) => (await rig.shadow()).changes.some(({ action }) => action === "held"),
    recovered: isCopying,
  },
  "lost-controller": {
    fault: "the controller's process freezes, and the admin API with it",
    limitMs: LEASE_MS + 1000,
    inject: (rig) => rig.serve.freeze(),
    finding: async (rig) => rig.serve.log.map(({ msg }) => String(msg)).find((text) => text.includes("controller")),
    expected: /^the controller is silent/,
    contained: async (rig) => (await rig.candidateSessions()) === 0,
    repair: (rig) => rig.serve.thaw(),
    recovered: isCopying,
  },
};
