// Turns a board into Grafana's JSON model, through the Foundation SDK.
import * as common from "@grafana/grafana-foundation-sdk/common";
import * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";
import { DataqueryBuilder, PromQueryFormat } from "@grafana/grafana-foundation-sdk/prometheus";
import * as stat from "@grafana/grafana-foundation-sdk/stat";
import * as table from "@grafana/grafana-foundation-sdk/table";
import * as timeseries from "@grafana/grafana-foundation-sdk/timeseries";
import { CATALOGUE } from "../../telemetry/metrics/catalogue.ts";
import { ANNOTATIONS, VARIABLES, type Board, type Panel } from "./boards.ts";

const DATASOURCE = { type: "prometheus", uid: "${datasource}" };
const TAG = "understudy";
const uidOf = (name: string): string => `${TAG}-${name}`;

function lines({ kind, limit }: Panel): timeseries.PanelBuilder {
  const stacked = kind === "stacked";
  const marker = limit === undefined ? common.GraphThresholdsStyleMode.Off : common.GraphThresholdsStyleMode.Dashed;
  return new timeseries.PanelBuilder()
    .span(12)
    .height(8)
    .axisSoftMin(0)
    .fillOpacity(stacked ? 40 : 0)
    .stacking(new common.StackingConfigBuilder().mode(stacked ? common.StackingMode.Normal : common.StackingMode.None))
    .thresholdsStyle(new common.GraphThresholdsStyleConfigBuilder().mode(marker))
    .legend(new common.VizLegendOptionsBuilder().showLegend(true).placement(common.LegendPlacement.Bottom))
    .tooltip(
      new common.VizTooltipOptionsBuilder().mode(common.TooltipDisplayMode.Multi).sort(common.SortOrder.Descending),
    );
}

function tile({ kind }: Panel): stat.PanelBuilder {
  return new stat.PanelBuilder()
    .span(4)
    .height(4)
    .graphMode(common.BigValueGraphMode.None)
    .colorMode(kind === "state" ? common.BigValueColorMode.None : common.BigValueColorMode.Value)
    .textMode(kind === "state" ? common.BigValueTextMode.Name : common.BigValueTextMode.Auto)
    .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(["lastNotNull"]));
}

function ranking(): table.PanelBuilder {
  return new table.PanelBuilder()
    .span(12)
    .height(8)
    .withTransformation({ id: "organize", options: { excludeByName: { Time: true } } })
    .sortBy([new common.TableSortByFieldStateBuilder().displayName("Value").desc(true)]);
}

const SHAPES = { lines, stacked: lines, state: tile, number: tile, ranking };

/** From a series or a row to the dashboard of its engine, narrowed to its labels. */
function drillDown({ kind, query }: Panel): dashboard.DashboardLinkBuilder[] {
  const labels = VARIABLES.filter((name) => query.by.includes(name));
  if (labels.length === 0) return [];
  const from = kind === "ranking" ? "__data.fields" : "__field.labels";
  const chosen = labels.map((name) => `var-${name}=\${${from}.${name}:percentencode}`).join("&");
  const target = labels.includes("engine") ? "stages" : "engines";
  const url = `/d/${uidOf(target)}?\${__url_time_range}&\${datasource:queryparam}&${chosen}`;
  return [new dashboard.DashboardLinkBuilder(`See its ${target}`).url(url)];
}

function panelOf(panel: Panel, id: number): ReturnType<(typeof SHAPES)[keyof typeof SHAPES]> {
  const { title, description = "", kind = "lines", unit, query, limit } = panel;
  const target = new DataqueryBuilder()
    .refId("A")
    .expr(query.expr)
    .legendFormat(query.by.map((label) => `{{${label}}}`).join(" ") || title)
    .format(kind === "ranking" ? PromQueryFormat.Table : PromQueryFormat.TimeSeries);
  const steps = [{ value: null, color: "green" }, ...(limit === undefined ? [] : [{ value: limit, color: "red" }])];
  return SHAPES[kind](panel)
    .id(id)
    .title(title)
    .description(description)
    .datasource(DATASOURCE)
    .unit(unit)
    .thresholds(new dashboard.ThresholdsConfigBuilder().mode(dashboard.ThresholdsMode.Absolute).steps(steps))
    .dataLinks(drillDown(panel))
    .withTarget(SHAPES[kind] === lines ? target.range() : target.instant());
}

function variableOf(label: string): dashboard.QueryVariableBuilder {
  return new dashboard.QueryVariableBuilder(label)
    .datasource(DATASOURCE)
    .query(`label_values(${CATALOGUE.frames.name}, ${label})`)
    .refresh(dashboard.VariableRefresh.OnTimeRangeChanged)
    .sort(dashboard.VariableSort.AlphabeticalAsc)
    .multi(true)
    .includeAll(true)
    .allValue(".*")
    .current({ text: "All", value: "$__all" });
}

export function dashboardOf({ name, title, description, panels }: Board): dashboard.Dashboard {
  const others = new dashboard.DashboardLinkBuilder("Understudy").type(dashboard.DashboardLinkType.Dashboards);
  const builder = new dashboard.DashboardBuilder(`Understudy / ${title}`)
    .uid(uidOf(name))
    .description(description)
    .tags([TAG])
    .time({ from: "now-1h", to: "now" })
    .refresh("30s")
    .tooltip(dashboard.DashboardCursorSync.Crosshair)
    .link(others.tags([TAG]).includeVars(true).keepTime(true))
    .variables([new dashboard.DatasourceVariableBuilder("datasource").type("prometheus"), ...VARIABLES.map(variableOf)])
    .annotations(
      ANNOTATIONS.map(({ name: kind, text, colour, query }) =>
        new dashboard.AnnotationQueryBuilder()
          .name(kind)
          .datasource(DATASOURCE)
          .iconColor(colour)
          .expr(query.expr)
          .step("1m")
          .titleFormat(text),
      ),
    );
  for (const [index, panel] of panels.entries()) builder.withPanel(panelOf(panel, index + 1));
  return builder.build();
}
