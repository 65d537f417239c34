// Lines on two linear axes, and the small line that shows a trend inside a table.
import { scaleLinear } from "d3-scale";
import type { VNode } from "preact";
import { Empty, Legend } from "./parts.tsx";

type XY = [x: number, y: number];

export interface Series {
  name: string;
  /** A class of the style sheet. */
  colour: string;
  points: XY[];
  /** Follows the name in the legend. */
  detail?: string;
}

interface Props {
  series: Series[];
  xTitle: string;
  xText(x: number): string;
  yText(y: number): string;
  /** Shown when no series has a point. */
  empty: string;
}

const BOX = { width: 560, height: 220, left: 64, right: 20, top: 10, bottom: 40 };

const pathOf = (points: XY[]): string => `M${points.map(([x, y]) => `${x.toFixed(1)},${y.toFixed(1)}`).join("L")}`;

export function LinePlot({ series, xTitle, xText, yText, empty }: Props): VNode {
  const drawn = series.filter(({ points }) => points.length > 0);
  if (drawn.length === 0) return <Empty>{empty}</Empty>;
  const most = (axis: 0 | 1): number => Math.max(...drawn.flatMap(({ points }) => points.map((it) => it[axis])));
  const x = scaleLinear([0, most(0)], [BOX.left, BOX.width - BOX.right]).nice(5);
  const y = scaleLinear([0, most(1) || 1], [BOX.height - BOX.bottom, BOX.top]).nice(4);
  return (
    <figure>
      <svg class="plot" viewBox={`0 0 ${BOX.width} ${BOX.height}`} role="img" aria-label={`Plot against: ${xTitle}`}>
        {y.ticks(4).map((tick) => (
          <g transform={`translate(0 ${y(tick)})`}>
            <line class="rule" x1={BOX.left} x2={BOX.width - BOX.right} />
            <text x={BOX.left - 8} dy="0.32em" text-anchor="end">
              {yText(tick)}
            </text>
          </g>
        ))}
        {x
          .ticks(5)
          .filter(Number.isInteger)
          .map((tick) => (
            <text x={x(tick)} y={BOX.height - BOX.bottom + 16} text-anchor="middle">
              {xText(tick)}
            </text>
          ))}
        <text x={(BOX.left + BOX.width - BOX.right) / 2} y={BOX.height - 4} text-anchor="middle">
          {xTitle}
        </text>
        {drawn.map(({ name, colour, points }) => (
          <g class={colour}>
            <path class="line" d={pathOf(points.map(([px, py]) => [x(px), y(py)]))} />
            {points.map(([px, py]) => (
              <circle cx={x(px)} cy={y(py)} r={3}>
                <title>{`${name}, ${xText(px)}: ${yText(py)}`}</title>
              </circle>
            ))}
          </g>
        ))}
      </svg>
      <Legend items={drawn} />
    </figure>
  );
}

const SPARK = { width: 120, height: 26, pad: 3 };

/** `top` is the corner that all the sparklines of a table share, so that they can be compared. */
export function Sparkline({ points, top }: { points: XY[]; top: XY }): VNode {
  const x = scaleLinear([0, top[0]], [SPARK.pad, SPARK.width - SPARK.pad]);
  const y = scaleLinear([0, top[1] || 1], [SPARK.height - SPARK.pad, SPARK.pad]);
  const placed = points.map(([px, py]): XY => [x(px), y(py)]);
  const last = placed.at(-1);
  return (
    <svg class="spark" width={SPARK.width} height={SPARK.height} role="img" aria-label="Trend over the period">
      <line class="rule" x2={SPARK.width} y1={y(0)} y2={y(0)} />
      {last && <path class="line" d={pathOf(placed)} />}
      {last && <circle cx={last[0]} cy={last[1]} r={2} />}
    </svg>
  );
}
