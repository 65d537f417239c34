// Every engine, worst first, with the switch that stops shadowing on it.
import type { VNode } from "preact";
import { SYMPTOMS, type Cell } from "../../../analyzers/survey/measures.ts";
import type { Trend } from "../../../analyzers/survey/trends.ts";
import type { Surveyed } from "../../console-api.ts";
import { Engines } from "../../views/engines.tsx";
import { Badge, Card, Findings } from "../../views/parts.tsx";
import { EngineControl } from "../actions.tsx";
import { useLive } from "../api.ts";
import { chooseMeasure } from "../measure-choice.tsx";
import { Awaited, NoSessions, type PageProps } from "../widgets.tsx";

export function EnginesPage({ params, scope, status }: PageProps): VNode {
  const live = useLive<Surveyed & { trends: Trend[] }>("engines", scope);
  const [trended, choice] = chooseMeasure(params, SYMPTOMS);

  function config({ leg, engine }: Cell): VNode {
    const { hashes = {}, drift = [] } = status.shadows.find(({ name }) => name === leg)?.check ?? {};
    return (
      <>
        {Object.hasOwn(hashes, engine) ? <code>{hashes[engine]}</code> : "–"}{" "}
        {drift.some(({ engines }) => engines.includes(engine)) && <Badge tone="bad">drift</Badge>}
      </>
    );
  }
  const controls = ({ leg, engine, open }: Cell): VNode => <EngineControl {...{ status, leg, engine, open }} />;

  return (
    <Awaited live={live}>
      {({ survey: { engines }, findings, trends }) => {
        if (engines.length === 0) return <NoSessions status={status} />;
        const outliers = findings.filter(({ kind }) => kind === "engine");
        return (
          <Card
            title="Engines"
            note="Worst first, against the other engines of the same leg. Figures are means over sessions."
            aside={choice}
          >
            {outliers.length > 0 && <Findings findings={outliers} />}
            <Engines engines={engines} findings={findings} live={{ trends, trended, config, controls }} />
          </Card>
        );
      }}
    </Awaited>
  );
}
