// Judges each shadow on its stored evidence.
import { setImmediate } from "node:timers/promises";
import type { Query } from "../../telemetry/store/query.ts";
import { Judge, type JudgeOptions } from "../judge/judge.ts";
import { StartOrder } from "../judge/start-order.ts";
import { readEvidence, readOpens } from "../stored-evidence.ts";
import type { Report } from "./report.ts";
import type { Scope } from "./scope.ts";

/** The loop that builds a report also serves kills, so it is given back this often. */
const RECORDS_PER_TURN = 200;

/** Faults come with load, so an earlier step's evidence does not speak for the latest. */
async function latestSteps(scope: Scope): Promise<Map<string, string>> {
  const rows = await scope.ask<{ leg: string; latest: string }>(
    `SELECT leg, argMax(step, at) AS latest FROM ${scope.where("evidence")} AND leg != 'primary' GROUP BY leg`,
  );
  return new Map(rows.map(({ leg, latest }) => [leg, latest]));
}

/** Sessions that began before `runningAt` and have not reported may still be running, and hold up later ones. */
export async function judgeAll(
  query: Query,
  scope: Scope,
  judges: JudgeOptions[],
  runningAt: number | undefined,
): Promise<Report["verdicts"]> {
  const steps = await latestSteps(scope);
  const verdicts: Report["verdicts"] = [];
  for (const options of judges) {
    const step = steps.get(options.shadow);
    if (scope.filter.run !== undefined && step === undefined) continue;
    const selection = { ...scope.filter, shadow: options.shadow, step };
    const order = new StartOrder();
    // A shadow without a step has no evidence to read.
    if (step !== undefined) {
      if (runningAt !== undefined) for (const open of await readOpens(query, selection)) order.open(open);
      for (const record of await readEvidence(query, selection)) order.add(record);
    }
    const judge = new Judge(options);
    for (const [index, record] of order.admit(runningAt ?? Infinity).entries()) {
      judge.add(record);
      if (index % RECORDS_PER_TURN === 0) await setImmediate();
    }
    verdicts.push({ ...judge.verdict(), ...(step && { step }) });
  }
  return verdicts;
}
