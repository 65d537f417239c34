// `launch start --dry-run`: prints what a launch would cost, and whether it could start.
import type { Controller } from "../shadow/launch/controller.ts";
import type { Estimate } from "../shadow/launch/estimate.ts";
import { describeStep } from "../shadow/launch/ramp.ts";
import { connect } from "./admin/client.ts";
import type { ChangeOptions } from "./admin/print.ts";
import { EXIT } from "./exit-codes.ts";

export async function printEstimate(shadow: string, options: ChangeOptions): Promise<void> {
  const admin = await connect(options);
  const path = `/api/shadows/${encodeURIComponent(shadow)}/estimate`;
  const estimate = await admin.get<ReturnType<Controller["estimate"]>>(path);
  const { steps, sessionsSeen, shadowMinutes, budgetMinutes = Infinity, blockers } = estimate;
  if (blockers.length > 0) process.exitCode = EXIT.failed;
  if (options.json) return console.log(JSON.stringify(estimate));

  console.log(`From the last ${sessionsSeen} sessions, if ${shadow} is as good as the primary:`);
  for (const [index, step] of steps.entries()) console.log(`  Step ${index + 1}, ${describeStep(step)}: ${cost(step)}`);
  if (shadowMinutes === undefined) console.log("Send traffic through the router first, for a total.");
  else console.log(`  In all: ${cost(estimate)}`);
  if ((shadowMinutes ?? 0) > budgetMinutes) console.log(`The budget of ${budgetMinutes} shadow minutes would run out.`);
  for (const blocker of blockers) console.log(`It cannot start now. ${blocker}`);
  console.log("Nothing was started.");
}

function cost({ minutes, shadowMinutes, peakSessions }: Omit<Estimate, "steps" | "sessionsSeen">): string {
  if (minutes === undefined) return "unknown, since no recent session would be copied";
  const roughly = (amount: number): number => Number(amount.toPrecision(2));
  return `about ${roughly(minutes)} min, ${roughly(shadowMinutes!)} shadow minutes, peak concurrency ${peakSessions}`;
}
