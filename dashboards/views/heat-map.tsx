// One leg's regions against its sites or engines. A cell is coloured by how far it is behind the best.
import type { VNode } from "preact";
import { measureText, named, plural } from "../../analyzers/figures.ts";
import { severity } from "../../analyzers/findings/difference.ts";
import { groupBy, meanOf, pool, type Cell, type Measure } from "../../analyzers/survey/measures.ts";
import { ToSessions } from "./parts.tsx";

const MOST = { rows: 16, columns: 8 };
/** The severity at which a cell has its full colour, unless one is worse still. */
const FULL_HEAT = 4;

interface Props {
  /** Each has the measure. */
  cells: [Cell, ...Cell[]];
  across: "site" | "engine";
  measure: Measure;
}

export function HeatMap({ cells, across, measure }: Props): VNode {
  const valueOf = (cell: Cell): number => meanOf(cell, measure)!;
  const worstOf = (key: "region" | Props["across"], most: number): { names: string[]; left: number } => {
    const groups = groupBy(cells, (cell) => cell[key]).map((group) => ({ name: group[0][key], stats: pool(group) }));
    const worst = groups.toSorted((a, b) => meanOf(b, measure)! - meanOf(a, measure)!).slice(0, most);
    const names = worst.map(({ name }) => name).toSorted((a, b) => a.localeCompare(b, "en", { numeric: true }));
    return { names, left: groups.length - names.length };
  };
  const [rows, columns] = [worstOf("region", MOST.rows), worstOf(across, MOST.columns)];
  const best = Math.min(...cells.map(valueOf));
  const behind = (cell: Cell): number => severity(measure, valueOf(cell), best);
  const full = Math.max(FULL_HEAT, ...cells.map(behind));
  const { route, leg } = cells[0];

  function cellAt(region: string, column: string): VNode {
    const cell = cells.find((it) => it.region === region && it[across] === column);
    if (!cell) return <td class="muted">–</td>;
    return (
      <td
        style={{ "--heat": (behind(cell) < 1 ? 0 : behind(cell) / full).toFixed(2) }}
        title={plural(cell.sessions, "session")}
      >
        <ToSessions place={{ route, leg, region, [across]: column }} measure={measure}>
          {measureText(measure, valueOf(cell))}
        </ToSessions>
      </td>
    );
  }

  return (
    <div class="scrolls">
      <table class="heat">
        <thead>
          <tr>
            <th scope="col">{leg}</th>
            {columns.names.map((column) => (
              <th scope="col">{named(column)}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.names.map((region) => (
            <tr key={region}>
              <th scope="row">{named(region)}</th>
              {columns.names.map((column) => cellAt(region, column))}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.left + columns.left > 0 && (
        <p class="muted">{`The worst are shown. Left out: ${plural(rows.left, "region")} and ${plural(columns.left, across)}.`}</p>
      )}
    </div>
  );
}
