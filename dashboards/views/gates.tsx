// Each gate's interval against its margin.
import { scaleLinear } from "d3-scale";
import type { VNode } from "preact";
import { percent } from "../../analyzers/figures.ts";
import type { GateResult } from "../../analyzers/judge/verdict.ts";
import { Badge, Grid, toneOf } from "./parts.tsx";

const BOX = { width: 280, height: 20, pad: 8 };

/** The margin is in the middle of every row, and the scale is the row's own. */
function Interval({ margin, estimate, interval, state, text }: GateResult): VNode {
  const [low, high] = interval!;
  const reach = Math.max(margin - low, high - margin);
  const x = scaleLinear([margin - reach, margin + reach], [BOX.pad, BOX.width - BOX.pad]);
  const middle = BOX.height / 2;
  return (
    <svg class={`interval ${toneOf(state)}`} width={BOX.width} height={BOX.height} role="img">
      <title>{text}</title>
      <rect class="outside" x={x(margin)} width={BOX.width / 2} height={BOX.height} />
      <line class="span" x1={x(low)} x2={x(high)} y1={middle} y2={middle} />
      <circle cx={x(estimate!)} cy={middle} r={4.5} />
      <line class="margin" x1={x(margin)} x2={x(margin)} y2={BOX.height} />
    </svg>
  );
}

export function Gates({ gates }: { gates: GateResult[] }): VNode {
  return (
    <Grid heads={["Gate", "State", "Interval against the margin", "#Estimate", "#Interval", "#Margin", "#Sessions"]}>
      {gates.map((gate) => (
        <tr key={gate.gate} title={gate.text}>
          <th scope="row">{gate.gate}</th>
          <td>
            <Badge tone={toneOf(gate.state)}>{gate.state}</Badge>
          </td>
          {gate.interval ? (
            <>
              <td>
                <Interval {...gate} />
              </td>
              <td class="number">{percent(gate.estimate!)}</td>
              <td class="number">{gate.interval.map(percent).join(" to ")}</td>
            </>
          ) : (
            <td class="muted" colSpan={3}>
              {gate.text}
            </td>
          )}
          <td class="number">{percent(gate.margin)}</td>
          <td class="number">{gate.sessions}</td>
        </tr>
      ))}
    </Grid>
  );
}
