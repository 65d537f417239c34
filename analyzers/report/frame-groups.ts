// The figures of a report that come from frames. They are read from `frame_runs`, an array at a time.
import { FRAME_FLAGS } from "../../telemetry/records.ts";
import { FRAME_METRICS, type FrameMetric } from "../../telemetry/store/frame-rows.ts";
import type { Measured, SessionCount } from "./record-rows.ts";
import { LEVELS } from "./report.ts";
import type { Group, Scope } from "./scope.ts";

/** About three million frames. */
const MOST_RUNS = 60_000;
const LEAST_SESSIONS = 200;
const SAMPLE_DIGITS = 4;

/** The share of sessions whose frames are enough; absent if that is all of them. */
export async function frameSample(scope: Scope, counts: SessionCount[]): Promise<number | undefined> {
  const [stored] = await scope.ask<{ runs: number }>(`SELECT count() AS runs FROM ${scope.where("frame_runs")}`);
  const shares = counts.map(({ leg, cohort, sessions }) =>
    leg === "primary" && cohort !== "all" ? 0 : LEAST_SESSIONS / sessions,
  );
  const share = Math.max(MOST_RUNS / stored!.runs, ...shares);
  return share < 0.5 ? Math.ceil(share * 16 ** SAMPLE_DIGITS) / 16 ** SAMPLE_DIGITS : undefined;
}

/** Session ids are random and lead the table's key, so a query with this condition reads only its share of them. */
export function sampleCondition(share: number = 1): string {
  const bound = Math.ceil(share * 16 ** SAMPLE_DIGITS);
  return bound < 16 ** SAMPLE_DIGITS ? `AND session < '${bound.toString(16).padStart(SAMPLE_DIGITS, "0")}'` : "";
}

export interface FrameGroup extends Group {
  rows: Measured[];
  spoiled: number;
  audible: number;
  late: number;
}

type Answer = Group & { spoiled: number; lateFrames: number } & Record<FrameMetric, [count: number, values: number[]]>;

export async function frameGroups(scope: Scope, sample: number | undefined): Promise<FrameGroup[]> {
  const each = (column: (metric: FrameMetric) => string): string => FRAME_METRICS.map(column).join(",\n");
  const levels = Object.values(LEVELS).join(", ");
  // Counting each distinct value is exact, and its memory does not grow with the number of frames.
  const answers = await scope.ask<Answer>(`
    SELECT cohort, leg, slice, sum(spoiled_part) AS spoiled, sum(late_part) AS lateFrames,
      ${each((metric) => `CAST((sum(${metric}_count), quantilesExactWeightedArrayMerge(${levels})(${metric}_state)), 'Tuple(UInt64, Array(Float64))') AS ${metric}`)}
    FROM (
      SELECT shadows, leg, slice, sum(spoiled_frames) AS spoiled_part, sum(arrayCount(ms -> ms > 0, late_kept)) AS late_part,
        ${each(
          (metric) => `sum(length(${metric}_kept)) AS ${metric}_count, quantilesExactWeightedArrayState(${levels})(
            ${metric}_kept, arrayWithConstant(length(${metric}_kept), 1)) AS ${metric}_state`,
        )}
      FROM (
        SELECT session, leg, ${scope.slice()} AS slice,
          arrayCount(flag -> bitAnd(flag, ${FRAME_FLAGS.spoiled}) > 0, flags) AS spoiled_frames,
          ${each(
            (
              metric,
            ) => `arrayMap(ms -> assumeNotNull(ms), arrayFilter((ms, flag) -> ms IS NOT NULL AND bitAnd(flag, ${FRAME_FLAGS.spoiled}) = 0,
              ${metric}_ms, arrayResize(flags, length(${metric}_ms)))) AS ${metric}_kept`,
          )}
        FROM ${scope.where("frame_runs")} ${sampleCondition(sample)}
      ) AS runs ${scope.withShadows} GROUP BY shadows, leg, slice
    ) ${scope.perCohort} GROUP BY cohort, leg, slice`);

  return answers.map(({ cohort, leg, slice, spoiled, lateFrames, ...metrics }) => {
    const rows = FRAME_METRICS.flatMap((metric): Measured[] => {
      const [count, values] = metrics[metric];
      if (count === 0) return [];
      const quantiles = Object.fromEntries(Object.keys(LEVELS).map((level, index) => [level, values[index]]));
      return [
        {
          cohort,
          leg,
          slice,
          metric,
          count,
          ...quantiles,
          ...(metric === "late" && { lateShare: lateFrames / count }),
        },
      ];
    });
    return { cohort, leg, slice, rows, spoiled, audible: metrics.late[0], late: lateFrames };
  });
}
