// The settings of a launch: its steps, the limits that stop it, and where changes are announced.
import { z } from "zod";
import { duration, percent } from "../../media/units.ts";

const stepSettings = z.strictObject({
  percent: percent.refine((value) => value > 0, "expected a share above 0").describe("The share of sessions to copy."),
  hold: duration.prefault("5m").describe("The least time to spend at this step."),
  sessions: z.int().min(1).default(20).describe("The least number of judged sessions."),
  regions: z.array(z.string().min(1)).min(1).optional().describe("Copy only sessions from these regions."),
  approval: z.boolean().default(false).describe("Wait for `launch approve` before entering this step."),
});
export type Step = z.output<typeof stepSettings>;

export const rampSettings = z.array(stepSettings).min(1, "expected at least one step, such as { percent: 1 }");

const limitSettings = z.strictObject({
  sessions: z.int().min(1).max(200).default(5).describe("How many broken sessions, close together, trip the limit."),
  share: percent.default(50).describe("How close: they make up at least this much of a run of sessions."),
  lateFrames: percent.default(20).describe("A session is broken if this much more is late than on the primary."),
});
export type LimitSettings = z.output<typeof limitSettings>;

export const launchSettings = z.strictObject({
  timeout: duration.prefault("24h").describe("How long past its hold a step may stay undecided."),
  budgetMinutes: z.number().positive().optional().describe("Stop after this many minutes of shadow sessions."),
  finishPercent: percent.default(0).describe("The share to keep once the launch has passed."),
  isolateEngines: z.boolean().default(true).describe("Isolate a failing engine and go on, rather than roll back."),
  quotaHold: duration.prefault("1m").describe("How long a quota refusal holds the ramp."),
  limits: limitSettings.prefault({}).describe("Hard limits, which trip without waiting for statistics."),
});
export type LaunchSettings = z.output<typeof launchSettings>;

export const webhookSettings = z.strictObject({
  url: z.url({ protocol: /^https?$/, error: "expected an http:// or https:// URL" }).describe("Where to POST."),
  headers: z.record(z.string(), z.string()).default({}).describe("Headers to send, such as authorization."),
});
export type WebhookSettings = z.output<typeof webhookSettings>;
