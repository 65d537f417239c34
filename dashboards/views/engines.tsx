// A row for each engine of every leg, worst first.
import type { ComponentChildren, VNode } from "preact";
import { measureText, named } from "../../analyzers/figures.ts";
import { severity } from "../../analyzers/findings/difference.ts";
import { typical, type Finding } from "../../analyzers/findings/findings.ts";
import {
  groupBy,
  meanOf,
  sideOf,
  SYMPTOMS,
  TREND_POINTS,
  type Cell,
  type Symptom,
} from "../../analyzers/survey/measures.ts";
import type { Trend } from "../../analyzers/survey/trends.ts";
import { Sparkline } from "./line-plot.tsx";
import { Badge, Grid, MEASURE_NAMES, ToSessions } from "./parts.tsx";

interface Props {
  engines: Cell[];
  findings: Finding[];
  /** What only a running router can add. `trended` is the symptom that the trends show. */
  live?: {
    trends: Trend[];
    trended: Symptom;
    config(engine: Cell): ComponentChildren;
    controls(engine: Cell): ComponentChildren;
  };
}

const keyOf = ({ route, leg, engine }: Finding["place"]): string => JSON.stringify([route, leg, engine]);

/** Proven outliers come first, so that an engine with one unlucky session does not head the list. */
function worstFirst(engines: Cell[], findings: Finding[]): { cell: Cell; finding?: Finding }[] {
  const outliers = new Map(findings.flatMap((it) => (it.kind === "engine" ? [[keyOf(it.place), it]] : [])));
  const rows = groupBy(engines, sideOf).flatMap((members) => {
    const peers = typical(members);
    return members.map((cell) => {
      const gaps = SYMPTOMS.map((it) =>
        cell.stats[it] && peers[it] ? severity(it, cell.stats[it][1], peers[it][1]) : 0,
      );
      return { cell, finding: outliers.get(keyOf(cell)), behind: Math.max(...gaps) };
    });
  });
  return rows.toSorted((a, b) => Number(!a.finding) - Number(!b.finding) || b.behind - a.behind);
}

function sparklines({ trends, trended }: NonNullable<Props["live"]>): (cell: Cell) => VNode {
  const pointsOf = (trend: Trend): [number, number][] =>
    trend[trended].flatMap((value, index) => (value === null ? [] : [[trend.places[index]!, value]]));
  const byEngine = new Map(trends.map((trend) => [keyOf(trend), pointsOf(trend)]));
  const highest = [...byEngine.values()].flat().reduce((most, [, value]) => Math.max(most, value), 0);
  return (cell) => <Sparkline points={byEngine.get(keyOf(cell)) ?? []} top={[TREND_POINTS - 1, highest]} />;
}

export function Engines({ engines, findings, live }: Props): VNode {
  const sparkline = live && sparklines(live);
  const manyRoutes = engines.some(({ route }) => route !== engines[0]!.route);
  const symptoms = SYMPTOMS.map((symptom) => `#${MEASURE_NAMES[symptom]}`);
  const heads = live
    ? [
        "Engine",
        "Leg",
        "#Sessions",
        "#Open",
        ...symptoms,
        `${MEASURE_NAMES[live.trended]} trend`,
        "Config",
        "Shadowing",
      ]
    : ["Engine", "Leg", "#Sessions", ...symptoms];
  return (
    <Grid heads={heads}>
      {worstFirst(engines, findings).map(({ cell, finding }) => {
        const { route, leg, engine } = cell;
        return (
          <tr key={keyOf(cell)} class={finding && "bad"}>
            <th scope="row">
              <ToSessions place={{ route, leg, engine }} measure={finding?.measure ?? "response"}>
                {named(engine)}
              </ToSessions>{" "}
              {finding && <Badge tone="bad">outlier{finding.stage && `: ${finding.stage}`}</Badge>}
            </th>
            <td>{manyRoutes ? sideOf(cell) : leg}</td>
            <td class="number">{cell.sessions.toLocaleString("en")}</td>
            {live && <td class="number">{cell.open}</td>}
            {SYMPTOMS.map((symptom) => (
              <td class={`number ${symptom === finding?.measure ? "blamed" : ""}`}>
                {cell.stats[symptom] ? (
                  <ToSessions place={{ route, leg, engine }} measure={symptom}>
                    {measureText(symptom, meanOf(cell, symptom)!)}
                  </ToSessions>
                ) : (
                  "–"
                )}
              </td>
            ))}
            {sparkline && <td>{sparkline(cell)}</td>}
            {live && <td>{live.config(cell)}</td>}
            {live && <td>{live.controls(cell)}</td>}
          </tr>
        );
      })}
    </Grid>
  );
}
