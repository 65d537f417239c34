// One session: its legs, its timeline, and what happened in it as a list.
import type { VNode } from "preact";
import { measureText, named } from "../../../analyzers/figures.ts";
import type { Span, Timeline, TimelineLeg } from "../../../analyzers/timeline.ts";
import { LEG_ENDS, type LegEnd } from "../../../telemetry/records.ts";
import { Badge, Card, Grid } from "../../views/parts.tsx";
import { EngineControl } from "../actions.tsx";
import { useLive } from "../api.ts";
import { urlWith } from "../location.ts";
import { eventText, secondsText, TimelinePlot, turnText } from "../timeline.tsx";
import { Awaited, timeText, type PageProps } from "../widgets.tsx";

const END_TONES = { nobody: "plain", router: "warn", backend: "bad" } as const;
const LEAST_SPAN_MS = 500;
const AROUND_MS = 4000;
const MOST_LISTED = 200;

/** A leg with no `end` is running, or else the router stopped before it could record one. */
export function Ending({ end, open }: { end: LegEnd | undefined; open: boolean }): VNode {
  if (end) return <Badge tone={END_TONES[LEG_ENDS[end]]}>{end.replaceAll("_", " ")}</Badge>;
  return open ? <Badge tone="good">open</Badge> : <Badge tone="plain">no end recorded</Badge>;
}

function urlAround(middleMs: number, spanMs: number): string {
  const length = Math.round(Math.max(LEAST_SPAN_MS, spanMs));
  const from = Math.max(0, Math.round(middleMs - length / 2));
  return urlWith({ from: String(from), to: String(from + length) });
}

function Zoom({ shown: [from, to] }: { shown: Span }): VNode {
  const [middle, span] = [(from + to) / 2, to - from];
  return (
    <nav class="choice" aria-label="Zoom">
      <a href={urlAround(middle - span / 2, span)}>Earlier</a>
      <a href={urlAround(middle, span / 2)}>Zoom in</a>
      <a href={urlAround(middle, span * 2)}>Zoom out</a>
      <a href={urlAround(middle + span / 2, span)}>Later</a>
      <a href={urlWith({ from: undefined, to: undefined })}>Whole session</a>
    </nav>
  );
}

function happenings({ leg, turns, events, close }: TimelineLeg): { leg: string; ageMs: number; text: string }[] {
  const code = close?.code ? `, code ${close.code}` : "";
  return [
    ...turns.map((turn) => ({ leg, ageMs: turn.ageMs, text: `The caller stopped speaking; ${turnText(turn)}` })),
    ...events.map((event) => ({ leg, ageMs: event.ageMs, text: eventText(event) })),
    ...(close ? [{ leg, ageMs: close.ageMs, text: `Ended: ${close.end.replaceAll("_", " ")}${code}` }] : []),
  ];
}

function Session({ timeline, status }: { timeline: Timeline } & Pick<PageProps, "status">): VNode {
  const { session, labels, at, lengthMs, stepMs, legs, shown, recent } = timeline;
  const facts = Object.entries(labels).map(([name, value]) => `${name} ${named(value)}`);
  const listed = legs.flatMap(happenings).filter(({ ageMs }) => ageMs >= shown[0] && ageMs <= shown[1]);
  return (
    <>
      <Card title={`Session ${session}`} note={[timeText(at), secondsText(lengthMs), ...facts].join(" · ")}>
        <Grid heads={["Leg", "Engines", "State", "Shadowing"]}>
          {legs.map(({ leg, engines, close }) => (
            <tr key={leg}>
              <th scope="row">{leg}</th>
              <td>{named(engines.join(" → "))}</td>
              <td>
                <Ending end={close?.end} open={recent} />
              </td>
              <td>
                <EngineControl status={status} leg={leg} engine={engines.at(-1) ?? ""} />
              </td>
            </tr>
          ))}
        </Grid>
      </Card>
      <Card
        title="Timeline"
        note={`Frame latency is the highest in each ${measureText("frame", stepMs)}.`}
        aside={<Zoom shown={shown} />}
      >
        <TimelinePlot {...timeline} />
      </Card>
      <Card
        title="What happened"
        note={listed.length > MOST_LISTED ? `The first ${MOST_LISTED}. Zoom in for the rest.` : undefined}
      >
        <Grid heads={["At", "Leg", "What"]}>
          {listed
            .toSorted((a, b) => a.ageMs - b.ageMs)
            .slice(0, MOST_LISTED)
            .map(({ leg, ageMs, text }) => (
              <tr>
                <td class="time">
                  <a href={urlAround(ageMs, AROUND_MS)}>{secondsText(ageMs)}</a>
                </td>
                <td>{leg}</td>
                <td>{text}</td>
              </tr>
            ))}
        </Grid>
      </Card>
    </>
  );
}

export function SessionPage({ params: { id, from, to }, status }: PageProps): VNode {
  const live = useLive<Timeline>("session", { id, from, to });
  return <Awaited live={live}>{(timeline) => <Session timeline={timeline} status={status} />}</Awaited>;
}
