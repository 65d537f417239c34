// A frame's mean latency as a bar of its stages.
import type { VNode } from "preact";
import { measureText } from "../../analyzers/figures.ts";
import { meanOf, STAGES, type Cell } from "../../analyzers/survey/measures.ts";
import { Empty, Legend, MEASURE_NAMES, ToSessions } from "./parts.tsx";

const MOST_ENGINES = 6;

const totalOf = (cell: Cell): number => STAGES.reduce((sum, stage) => sum + (meanOf(cell, stage) ?? 0), 0);

/** Each leg, and under it its slowest engines. */
export function Stages({ legs, engines }: { legs: Cell[]; engines: Cell[] }): VNode {
  const bars = legs.flatMap((whole) => {
    const own = engines.filter(({ leg, engine }) => leg === whole.leg && engine !== "");
    const slowest = own.toSorted((a, b) => totalOf(b) - totalOf(a)).slice(0, MOST_ENGINES);
    return [whole, ...(own.length > 1 ? slowest : [])].filter((cell) => totalOf(cell) > 0);
  });
  if (bars.length === 0) return <Empty>No stage was measured. Backends report them in timing events.</Empty>;
  const longest = Math.max(...bars.map(totalOf));
  return (
    <figure>
      <div class="stages">
        {bars.map((cell) => {
          const { route, leg, engine } = cell;
          return (
            <>
              <span class={engine ? "part" : "whole"}>
                <ToSessions place={{ route, leg, ...(engine && { engine }) }} measure="frame">
                  {engine || leg}
                </ToSessions>
              </span>
              <span class="bar">
                {STAGES.flatMap((stage) => {
                  const ms = meanOf(cell, stage);
                  if (ms === undefined) return [];
                  const [share, text] = [ms / longest, measureText(stage, ms)];
                  return (
                    <span class={`stage-${stage}`} style={{ width: `${100 * share}%` }} title={`${stage}: ${text}`}>
                      {share > 0.08 && text}
                    </span>
                  );
                })}
              </span>
              <span class="number">{measureText("frame", totalOf(cell))}</span>
            </>
          );
        })}
      </div>
      <Legend items={STAGES.map((stage) => ({ name: MEASURE_NAMES[stage], colour: `stage-${stage}` }))} />
    </figure>
  );
}
