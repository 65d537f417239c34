// What a user may ask of a report, over the admin API or on the command line.
import { z } from "zod";
import { InputError } from "../../media/errors.ts";
import { duration } from "../../media/units.ts";
import { columnOf } from "../../telemetry/store/schema.ts";
import { BY_KEYS, type ByKey } from "./report.ts";

export const reportRequest = z.strictObject({
  by: z.array(z.enum(BY_KEYS)).max(BY_KEYS.length).default([]),
  sinceMs: z.number().positive().optional(),
  session: z.string().min(1).optional(),
  run: z.string().min(1).optional(),
  compare: z.tuple([z.string().min(1), z.string().min(1)]).optional(),
  exact: z.boolean().default(false),
  plots: z.boolean().default(false),
});
export type ReportRequest = z.output<typeof reportRequest>;

export interface ReportFlags {
  by?: string;
  since?: string;
  session?: string;
  run?: string;
  compare?: string[];
  exact?: boolean;
  html?: string;
}

function byKey(name: string): ByKey {
  const key = BY_KEYS.find((each) => each === name || columnOf(each) === name);
  if (key) return key;
  throw new InputError("bad_by", `--by has no label "${name}". Choose from: ${BY_KEYS.join(", ")}.`);
}

function pairOf(given: string[]): [string, string] {
  const [first, second, ...more] = given.flatMap((ids) => ids.split(","));
  if (first && second && first !== second && more.length === 0) return [first, second];
  throw new InputError("bad_compare", "--compare takes the ids of two different runs. `report --runs` lists them.");
}

export function requestOf({ by = "", since, session, run, compare, exact = false, html }: ReportFlags): ReportRequest {
  // Every row names its leg already.
  const names = by.split(/[\s,]+/).filter((name) => name !== "" && name !== "leg");
  const sinceMs = duration.safeParse(since).data;
  if (since !== undefined && !sinceMs) {
    throw new InputError("bad_since", `--since takes a duration with its unit, such as 30m, 1h or 7d, not "${since}".`);
  }
  if (session === "") throw new InputError("bad_session", "--session is empty. Give a session id or a call id.");
  const pair = compare && pairOf(compare);
  return { by: [...new Set(names.map(byKey))], sinceMs, session, run, compare: pair, exact, plots: html !== undefined };
}
