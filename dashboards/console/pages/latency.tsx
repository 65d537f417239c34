// Where the time goes: by leg, region, engine, load, age and stage.
import type { VNode } from "preact";
import type { Plots } from "../../../analyzers/report/report.ts";
import { MEASURES } from "../../../analyzers/survey/measures.ts";
import type { Surveyed } from "../../console-api.ts";
import { Latency } from "../../views/latency.tsx";
import { Card, Findings } from "../../views/parts.tsx";
import { useLive } from "../api.ts";
import { chooseMeasure } from "../measure-choice.tsx";
import { Awaited, NoSessions, type PageProps } from "../widgets.tsx";

export function LatencyPage({ params, scope, status }: PageProps): VNode {
  const live = useLive<Surveyed & Plots>("latency", scope);
  const [measure, choice] = chooseMeasure(params, MEASURES);
  return (
    <Awaited live={live}>
      {(plots) =>
        plots.survey.legs.length === 0 ? (
          <NoSessions status={status} />
        ) : (
          <>
            <Card title="Latency" aside={choice}>
              <Findings findings={plots.findings} />
            </Card>
            <Latency plots={plots} measure={measure} />
          </>
        )
      }
    </Awaited>
  );
}
