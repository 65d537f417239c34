// The worst sessions of one place, such as an engine or a cell of a heat map.
import type { VNode } from "preact";
import { measureText, named } from "../../../analyzers/figures.ts";
import { MEASURES, PLACE_KEYS, SYMPTOMS } from "../../../analyzers/survey/measures.ts";
import type { ListedSession } from "../../../analyzers/survey/worst-sessions.ts";
import { Card, Grid, MEASURE_NAMES } from "../../views/parts.tsx";
import { useLive } from "../api.ts";
import { urlOf, urlWith } from "../location.ts";
import { chooseMeasure } from "../measure-choice.tsx";
import { Awaited, NoSessions, timeText, type PageProps } from "../widgets.tsx";
import { Ending } from "./session.tsx";

export function SessionsPage({ params, scope, status }: PageProps): VNode {
  const [measure, choice] = chooseMeasure(params, MEASURES);
  const filters = PLACE_KEYS.filter((key) => params[key] !== undefined);
  const place = Object.fromEntries(filters.map((key) => [key, params[key]]));
  const live = useLive<{ sessions: ListedSession[] }>("sessions", { ...scope, ...place, measure });
  const shown = [...new Set([...SYMPTOMS, measure])];
  const heads = ["Session", "Began", "Leg", "Engine", "Region", ...shown.map((it) => `#${MEASURE_NAMES[it]}`), "State"];
  return (
    <Card title={`Worst sessions by ${MEASURE_NAMES[measure].toLowerCase()}`} aside={choice}>
      {filters.length > 0 && (
        <nav class="filters" aria-label="Filters">
          {filters.map((key) => (
            <a href={urlWith({ [key]: undefined })} title="Remove this filter">{`${key}: ${named(params[key])} ×`}</a>
          ))}
        </nav>
      )}
      <Awaited live={live}>
        {({ sessions }) =>
          sessions.length === 0 ? (
            <NoSessions status={status} />
          ) : (
            <Grid heads={heads}>
              {sessions.map((row) => (
                <tr key={JSON.stringify([row.session, row.leg, row.engine])}>
                  <th scope="row">
                    <a href={urlOf("session", { id: row.session })}>
                      <code>{row.session}</code>
                    </a>
                  </th>
                  <td class="time">{timeText(row.at)}</td>
                  <td>{row.leg}</td>
                  <td>{named(row.engine)}</td>
                  <td>{named(row.region)}</td>
                  {shown.map((it) => (
                    <td class={it === measure ? "number sorted" : "number"}>
                      {row[it] === null ? "–" : measureText(it, row[it])}
                    </td>
                  ))}
                  <td>
                    <Ending end={row.end || undefined} open={row.open} />
                  </td>
                </tr>
              ))}
            </Grid>
          )
        }
      </Awaited>
    </Card>
  );
}
