// The latency plots of each route: legs side by side, stages, heat maps, and growth with load and with age.
import type { VNode } from "preact";
import { ageText, measureText } from "../../analyzers/figures.ts";
import type { Plots } from "../../analyzers/report/report.ts";
import {
  groupBy,
  meanOf,
  PERCENTILES,
  pool,
  type Cell,
  type Measure,
  type Point,
} from "../../analyzers/survey/measures.ts";
import { HeatMap } from "./heat-map.tsx";
import { LinePlot, type Series } from "./line-plot.tsx";
import { Card, Empty, MEASURE_NAMES } from "./parts.tsx";
import { Stages } from "./stages.tsx";

const LEG_COLOURS = 4;
export const legColour = (index: number): string => `leg-${index % LEG_COLOURS}`;

interface Props {
  plots: Plots;
  /** What the heat maps and the plots against load and age show. */
  measure: Measure;
}

function RouteLatency({ plots: { survey, distributions }, measure, legs }: Props & { legs: [Cell, ...Cell[]] }): VNode {
  const ofRoute = <Item extends { route: string }>(items: Item[]): Item[] =>
    items.filter(({ route }) => route === legs[0].route);
  const seriesOf = (pointsOf: (leg: string) => Series["points"]): Series[] =>
    legs.map(({ leg }, index) => ({ name: leg, colour: legColour(index), points: pointsOf(leg) }));
  const name = MEASURE_NAMES[measure];
  const unmeasured = `${name}: not measured on any leg.`;

  function percentiles(metric: "response" | "frame", empty: string): VNode {
    const series = seriesOf((leg) => {
      const found = ofRoute(distributions).find((it) => it.leg === leg && it.metric === metric);
      return found?.valuesMs.map((ms, index) => [PERCENTILES[index]!, ms]) ?? [];
    });
    for (const each of series) {
      const quoted = each.points.filter(([level]) => level === 50 || level === 95);
      each.detail = quoted.map(([level, ms]) => `p${level} ${measureText(metric, ms)}`).join(", ");
    }
    const axes = { xTitle: "Percentile", xText: (x: number) => `p${x}`, yText: (y: number) => measureText(metric, y) };
    return <LinePlot series={series} empty={empty} {...axes} />;
  }

  function growth(points: Point[], xTitle: string, xText: (x: number) => string): VNode {
    const series = seriesOf((leg) => {
      const own = ofRoute(points).filter((point) => point.leg === leg && point.stats[measure]);
      return groupBy(own, ({ x }) => x).map((same) => [same[0].x, meanOf({ stats: pool(same) }, measure)!]);
    });
    return <LinePlot {...{ series, xTitle, xText }} yText={(y) => measureText(measure, y)} empty={unmeasured} />;
  }

  function heatMaps(cells: Cell[], across: "site" | "engine"): VNode | VNode[] {
    const measured = ofRoute(cells).filter(({ stats }) => stats[measure]);
    if (measured.length === 0) return <Empty>{unmeasured}</Empty>;
    return groupBy(measured, ({ leg }) => leg).map((own) => <HeatMap cells={own} across={across} measure={measure} />);
  }

  return (
    <div class="columns">
      <Card title="Reply time" note="From the end of the caller's speech to the start of the reply.">
        {percentiles("response", "No turn has been answered yet.")}
      </Card>
      <Card title="Frame latency" note="Of continuous backends. A turn-based leg has none.">
        {percentiles("frame", "No leg here is continuous.")}
      </Card>
      <Card title={`${name}: region by site`} note="Means. The redder, the further behind the leg's best cell.">
        {heatMaps(survey.regionsBySite, "site")}
      </Card>
      <Card title={`${name}: region by engine`} note="A red column is an engine, and a red row is a region.">
        {heatMaps(survey.regionsByEngine, "engine")}
      </Card>
      <Card title={`${name} against concurrency`}>{growth(survey.byLoad, "Sessions at once", String)}</Card>
      <Card title={`${name} against session age`}>{growth(survey.byAge, "Up to this age", ageText)}</Card>
      <Card title="Stages of a frame" note="Means, for each leg and its slowest engines.">
        <Stages legs={legs} engines={ofRoute(survey.engines)} />
      </Card>
    </div>
  );
}

export function Latency(props: Props): VNode {
  const routes = groupBy(props.plots.survey.legs, ({ route }) => route);
  return (
    <>
      {routes.map((legs) => (
        <>
          {routes.length > 1 && <h2 class="route">Route {legs[0].route}</h2>}
          <RouteLatency {...props} legs={legs} />
        </>
      ))}
    </>
  );
}
