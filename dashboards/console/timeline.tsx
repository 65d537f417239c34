// A session's lanes on one axis of time: the caller's speech, and each leg's speech, waits, events and frames.
import { scaleLinear, type ScaleLinear } from "d3-scale";
import type { VNode } from "preact";
import { measureText } from "../../analyzers/figures.ts";
import type { Span, Timeline, TimelineLeg } from "../../analyzers/timeline.ts";
import { legColour } from "../views/latency.tsx";

type Axis = ScaleLinear<number, number>;

const BOX = { width: 1200, left: 110, right: 30 };
const RIGHT = BOX.width - BOX.right;
/** Heights within a lane, from its top. */
const LANE = { marks: 18, speech: 20, frames: 64, gap: 14 };
const SPEECH_END = LANE.marks + LANE.speech;
const LABEL_WIDTH = 56;
const LONGEST_JOIN_MS = 200;
const MOST_LABELLED_EVENTS = 12;

export const secondsText = (ms: number): string => `${Number((ms / 1000).toFixed(2))} s`;

export function turnText({ outcome, responseMs }: TimelineLeg["turns"][number]): string {
  const wait = measureText("response", responseMs ?? 0);
  if (outcome === "answered") return `replied after ${wait}`;
  return outcome === "censored" ? `no reply in ${wait}` : `not timed (${outcome})`;
}

export function eventText({ kind, name, count, durationMs }: TimelineLeg["events"][number]): string {
  const took = durationMs !== null && measureText("response", durationMs);
  return [kind === "drop" ? "not copied:" : kind.replaceAll("_", " "), name, count > 1 && `× ${count}`, took]
    .filter(Boolean)
    .join(" ");
}

function Speech({ spans, x }: { spans: Span[]; x: Axis }): VNode {
  return (
    <>
      <rect class="track" x={BOX.left} width={RIGHT - BOX.left} y={LANE.marks} height={LANE.speech} />
      {spans.map(([from, to]) => (
        <rect class="speech" x={x(from)} width={x(to) - x(from)} y={LANE.marks} height={LANE.speech} rx={3} />
      ))}
    </>
  );
}

function Name({ name }: { name: string }): VNode {
  return (
    <text class="name" y={SPEECH_END - 6}>
      {name}
    </text>
  );
}

interface LaneProps {
  leg: TimelineLeg;
  x: Axis;
  stepMs: number;
  highestMs: number;
}

function Frames({ leg: { frames }, x, stepMs, highestMs }: LaneProps): VNode {
  const y = scaleLinear([0, highestMs], [SPEECH_END + LANE.gap + LANE.frames, SPEECH_END + LANE.gap]).nice(2);
  // The line breaks where frames were missing or spoiled.
  const path = frames.map(([ageMs, ms], index) => {
    const joined = ageMs - (frames[index - 1]?.[0] ?? -Infinity) <= stepMs + LONGEST_JOIN_MS;
    return `${joined ? "L" : "M"}${x(ageMs).toFixed(1)},${y(ms).toFixed(1)}h0`;
  });
  return (
    <>
      {y.domain().map((tick) => (
        <g transform={`translate(0 ${y(tick)})`}>
          <line class="rule" x1={BOX.left} x2={RIGHT} />
          <text x={BOX.left - 8} dy="0.32em" text-anchor="end">
            {measureText("frame", tick)}
          </text>
        </g>
      ))}
      <text y={SPEECH_END + LANE.gap + LANE.frames / 2 + 4}>frame latency</text>
      <path class="line" d={path.join("")} />
    </>
  );
}

function Leg(props: LaneProps): VNode {
  const { leg, x, stepMs } = props;
  const { speech, turns, late, events, frames, close } = leg;
  const within = ({ ageMs }: { ageMs: number }): boolean => x.domain()[0]! <= ageMs && ageMs <= x.domain()[1]!;
  const marked = events.filter((event) => within(event) && event.kind !== "drop");
  const middle = LANE.marks + LANE.speech / 2;
  return (
    <>
      <Name name={leg.leg} />
      <Speech spans={speech} x={x} />
      {turns.map((turn) => {
        const [from, to] = [x(turn.ageMs), x(turn.ageMs + (turn.responseMs ?? 0))];
        return (
          <g class={`wait ${turn.outcome}`}>
            <title>{turnText(turn)}</title>
            {to > from && <path d={`M${from},${middle - 5}v10m0,-5H${to}`} />}
            {to - from > LABEL_WIDTH && (
              <text x={(from + to) / 2} y={middle - 3} text-anchor="middle">
                {`${turn.outcome === "censored" ? ">" : ""}${measureText("response", turn.responseMs!)}`}
              </text>
            )}
          </g>
        );
      })}
      {late
        .filter((ageMs) => within({ ageMs }))
        .map((ageMs) => (
          <rect
            class="late"
            x={x(ageMs)}
            width={Math.max(2, x(ageMs + stepMs) - x(ageMs))}
            y={SPEECH_END + 1}
            height={5}
          />
        ))}
      {marked.map((event, index) => (
        <g class="event" transform={`translate(${x(event.ageMs)} ${LANE.marks - 8})`}>
          <title>{eventText(event)}</title>
          <path d="M0,-5l5,5l-5,5l-5,-5z" />
          {marked.length <= MOST_LABELLED_EVENTS &&
            x(marked[index + 1]?.ageMs ?? Infinity) - x(event.ageMs) > 3 * LABEL_WIDTH && (
              <text x={8} dy="0.32em">
                {eventText(event).slice(0, 24)}
              </text>
            )}
        </g>
      ))}
      {close && within(close) && (
        <g class="close" transform={`translate(${x(close.ageMs)} 0)`}>
          <line y1={4} y2={SPEECH_END + 4} />
          <text x={-5} y={LANE.marks - 5} text-anchor="end">
            {close.end.replaceAll("_", " ")}
          </text>
        </g>
      )}
      {frames.length > 0 && <Frames {...props} />}
    </>
  );
}

export function TimelinePlot({ shown, stepMs, callerSpeech, legs }: Timeline): VNode {
  const x = scaleLinear(shown, [BOX.left, RIGHT]).clamp(true);
  const highestMs = Math.max(1, ...legs.flatMap(({ frames }) => frames.map(([, ms]) => ms)));
  const tops = [SPEECH_END + LANE.gap];
  for (const { frames } of legs) {
    tops.push(tops.at(-1)! + SPEECH_END + LANE.gap + (frames.length > 0 ? LANE.frames + LANE.gap : 0));
  }
  const bottom = tops.at(-1)!;
  return (
    <figure>
      <svg
        class="plot timeline"
        viewBox={`0 0 ${BOX.width} ${bottom + 26}`}
        role="img"
        aria-label="The session's timeline"
      >
        {x.ticks(10).map((tick) => (
          <g transform={`translate(${x(tick)} 0)`}>
            <line class="rule" y1={8} y2={bottom} />
            <text y={bottom + 13} text-anchor="middle">
              {secondsText(tick)}
            </text>
          </g>
        ))}
        <g class="plain">
          <Name name="caller" />
          <Speech spans={callerSpeech} x={x} />
        </g>
        {legs.map((leg, index) => (
          <g class={legColour(index)} transform={`translate(0 ${tops[index]})`}>
            <Leg {...{ leg, x, stepMs, highestMs }} />
          </g>
        ))}
      </svg>
      <figcaption class="muted">
        Bars are speech, and ⊢ is the wait for a reply. A diamond is a tool call, delegation, handoff or error. Red
        marks late frames.
      </figcaption>
    </figure>
  );
}
