// Launches, load runs and drills that the data folder holds.
import type { VNode } from "preact";
import { measureText, percent } from "../../../analyzers/figures.ts";
import type { Run } from "../../../analyzers/runs.ts";
import { LOAD_ROUTE } from "../../../telemetry/records.ts";
import type { DrillRunView, LoadRunView, RunsView } from "../../console-api.ts";
import { legColour } from "../../views/latency.tsx";
import { LinePlot } from "../../views/line-plot.tsx";
import { Badge, Card, Empty, Grid, toneOf } from "../../views/parts.tsx";
import { useLive } from "../api.ts";
import { urlOf } from "../location.ts";
import { secondsText } from "../timeline.tsx";
import { Awaited, Prose, timeText } from "../widgets.tsx";

const msText = (ms: number | undefined): string => (ms === undefined ? "–" : measureText("frame", ms));

function None({ text }: { text: string }): VNode {
  return (
    <Empty>
      <Prose text={text} />
    </Empty>
  );
}

function RunLink({ id }: { id: string }): VNode {
  return <a href={urlOf("latency", { run: id })}>{id}</a>;
}

function Launches({ launches }: { launches: Run[] }): VNode {
  if (launches.length === 0) return <None text="None yet. Give a shadow a `ramp`, and start it." />;
  return (
    <Grid heads={["Launch", "Began", "Route", "Shadow", "#Sessions"]}>
      {launches.map(({ id, at, route, leg, sessions }) => (
        <tr key={id}>
          <th scope="row">
            <RunLink id={id} />
          </th>
          <td class="time">{timeText(at)}</td>
          <td>{route}</td>
          <td>{leg}</td>
          <td class="number">{sessions.toLocaleString("en")}</td>
        </tr>
      ))}
    </Grid>
  );
}

function Loads({ loads, stored }: RunsView): VNode {
  if (loads.length === 0)
    return <None text="None yet. `understudy load run` saves its result here when it has this config." />;
  const heads = ["Run", "Began", "What", "#Sessions", "#Failed", "#Late frames", "#Reply p95", "#Frame p95", "Result"];
  return (
    <Grid heads={heads}>
      {loads.map(({ id, shard, startedAt, kind, scenario, target, sessions, frames, times, verdict, checks }) => (
        <tr key={`${id} ${shard?.index}`}>
          <th scope="row">
            {stored.some((run) => run.id === id) ? <RunLink id={id} /> : id}{" "}
            {shard && `(${shard.index} of ${shard.count})`}
          </th>
          <td class="time">{timeText(startedAt)}</td>
          <td>
            {kind} {scenario} <div class="muted">{target}</div>
          </td>
          <td class="number">{sessions.started}</td>
          <td class="number">{sessions.failed}</td>
          <td class="number">{frames.audible > 0 ? percent(frames.late / frames.audible) : "–"}</td>
          <td class="number">{msText(times.response?.p95Ms)}</td>
          <td class="number">{msText(times.frame?.p95Ms)}</td>
          <td>
            <Badge tone={toneOf(verdict)}>{verdict}</Badge>
            {checks.map(({ state, text }) => state !== "pass" && <div class="muted">{text}</div>)}
          </td>
        </tr>
      ))}
    </Grid>
  );
}

function Capacity({ id, capacity }: LoadRunView): VNode {
  const { sessions, stage, curve } = capacity!;
  const series = (["frameP95Ms", "responseP95Ms"] as const).map((field, index) => ({
    name: index === 0 ? "Frame p95" : "Reply p95",
    colour: legColour(index),
    points: curve
      .toSorted((a, b) => a.sessions - b.sessions)
      .flatMap((it): [number, number][] => (it[field] === undefined ? [] : [[it.sessions, it[field]]])),
  }));
  return (
    <Card title={`Capacity in ${id}: ${sessions ?? "no"} sessions`} note={stage && `Saturates first: ${stage}.`}>
      <div class="half">
        <LinePlot
          series={series}
          xTitle="Sessions at once"
          xText={String}
          yText={msText}
          empty="Nothing was measured."
        />
      </div>
    </Card>
  );
}

function Drills({ drills }: DrillRunView): VNode {
  const took = (ms: number | undefined): VNode => (
    <td class="number">{ms === undefined ? "never" : secondsText(ms)}</td>
  );
  return (
    <Grid heads={["Drill", "Fault", "#Detect", "#Contain", "#Limit", "#Recover", "#Frames lost", "Result"]}>
      {drills.map(({ name, fault, detectMs, containMs, limitMs, recoverMs, framesLost, state, misses }) => (
        <tr key={name}>
          <th scope="row">{name}</th>
          <td>{fault}</td>
          {[detectMs, containMs, limitMs, recoverMs].map(took)}
          <td class="number">{framesLost ?? "unknown"}</td>
          <td>
            <Badge tone={toneOf(state)}>{state}</Badge> <span class="muted">{misses.join(" ")}</span>
          </td>
        </tr>
      ))}
    </Grid>
  );
}

export function RunsPage(): VNode {
  const live = useLive<RunsView>("runs");
  return (
    <Awaited live={live}>
      {(runs) => (
        <>
          <Card title="Launches" note="Open one to see only its sessions in every view.">
            <Launches launches={runs.stored.filter(({ route }) => route !== LOAD_ROUTE)} />
          </Card>
          <Card title="Load runs" note="Their callers are simulated.">
            <Loads {...runs} />
          </Card>
          <div class="columns">{runs.loads.map((run) => run.capacity && <Capacity {...run} />)}</div>
          <Card title="Drills" note="Their callers and backends are simulated. The router and launch control are real.">
            {runs.drills.length === 0 && (
              <None text="None yet. `understudy drill` injects faults and times the response." />
            )}
            {runs.drills.map((run) => (
              <>
                <h3>
                  {timeText(run.startedAt)} <Badge tone={toneOf(run.state)}>{run.state}</Badge>
                </h3>
                <Drills {...run} />
              </>
            ))}
          </Card>
        </>
      )}
    </Awaited>
  );
}
