// The judge's settings. Shares are percentages here, as people write them.
import { z } from "zod";
import { duration, percent } from "../../media/units.ts";

const SHARE_HINT = "expected a percentage above 0 and below 100: no number of sessions can prove a share of exactly 0";
const share = percent.pipe(z.number().gt(0, SHARE_HINT).lt(100, SHARE_HINT));

const enabled = z.boolean().default(true).describe("Set to false to leave this gate out");
const margin = (fallback: number) => share.default(fallback).describe("The share must be shown to be under this");

const shareGate = (description: string) =>
  z
    .strictObject({ enabled, margin: margin(1) })
    .prefault({})
    .describe(description);

const turnGate = (description: string, by: string, marginPercent: number) =>
  z
    .strictObject({
      enabled,
      by: duration.prefault(by).describe("How far behind the other leg a turn must be to count"),
      margin: margin(marginPercent),
    })
    .prefault({})
    .describe(description);

const gates = z.strictObject({
  response: turnGate("Turns in which the candidate is slower", "100ms", 50),
  responseTail: turnGate("Turns in which the candidate is much slower, less those it is much faster in", "500ms", 1),
  unanswered: turnGate("Turns that only the primary answers, less those that only the candidate does", "100ms", 1),
  lateFrames: shareGate("Audible frames that are late, less the primary's share"),
  failedSetups: shareGate("Sessions whose setup fails, less the primary's share"),
  errors: shareGate("Sessions with more error events than the primary, less those with fewer"),
  abnormalCloses: shareGate("Sessions that the backend ends badly, less the primary's share"),
  quota: shareGate("Sessions refused for quota, less the primary's share. Holds a launch and never fails it"),
});

const max = share.describe("The candidate's own share must be shown to be under this");

const limit = z.discriminatedUnion("metric", [
  z.strictObject({
    metric: z.literal("response"),
    over: duration.describe("A turn counts when its reply takes longer than this"),
    max,
  }),
  z.strictObject({ metric: z.enum(["unanswered", "lateFrames", "failedSetups", "errors", "abnormalCloses"]), max }),
]);

const RISK_HINT = "expected a risk above 0% and at most 20%";
const risk = percent.pipe(z.number().gt(0, RISK_HINT).max(20, RISK_HINT)).default(1);

export const judgeSettings = z
  .strictObject({
    gates: gates.prefault({}).describe("Comparisons of the candidate with the primary"),
    limits: z.array(limit).max(16).default([]).describe("Absolute limits on the candidate, whatever the primary does"),
    falseFail: risk.describe("The chance of ever failing a candidate that is within every margin"),
    falsePass: risk.describe("The chance of ever passing a candidate that is outside a margin"),
    maxApart: percent
      .default(50)
      .describe("No pass while more than this share of turns cannot be compared, as when a leg was already speaking"),
    maxApartExcess: percent
      .default(20)
      .describe("No pass while the candidate causes this much more of those turns than the primary, as a share of all"),
    harm: z
      .strictObject({
        by: duration.prefault("100ms").describe("How much slower the primary's typical reply may become"),
        tailBy: duration.prefault("500ms").describe("How much slower its slowest replies may become"),
        margin: share.default(2).describe("How much its shares of slow turns, late frames and faults may grow"),
        falseAlarm: risk.describe("The chance of ever reporting harm where there is none"),
      })
      .prefault({})
      .describe("The test of whether shadowing harms the primary"),
  })
  .prefault({});

export type JudgeSettings = z.output<typeof judgeSettings>;
export type Limit = z.output<typeof limit>;
