// Both legs' time to reply, turn by turn.
import type { VNode } from "preact";
import type { TalkSetting, TalkTurn } from "../../talk-api.ts";
import { Card, Empty } from "../../views/parts.tsx";

const SIDES = ["primary", "shadow"] as const;
const KINDS = { "openai-live": "full duplex", "openai-realtime": "turn-based" };
const HEARD = { primary: "heard", shadow: "not heard" };
const EXCUSES: Record<string, string> = {
  speaking: "was speaking already",
  tool: "waited for a tool",
  starting: "was still starting",
  spoiled: "the router lagged",
};

function describe({ outcome, responseMs }: TalkTurn): string {
  const time = `${Math.round(responseMs ?? 0)} ms`;
  return outcome === "answered" ? time : (EXCUSES[outcome] ?? `no reply in ${time}`);
}

export function Latency({ setting, turns }: { setting: TalkSetting; turns: TalkTurn[] }): VNode {
  const answered = turns.filter(({ outcome }) => outcome === "answered");
  const longestMs = Math.max(1000, ...answered.map(({ responseMs }) => responseMs!));
  const medianOf = (side: string): string => {
    const times = answered.flatMap((turn) => (turn.side === side ? turn.responseMs! : [])).toSorted((a, b) => a - b);
    const middleMs = (times[(times.length - 1) >> 1]! + times[times.length >> 1]!) / 2;
    return times.length > 0 ? `${Math.round(middleMs)} ms` : "–";
  };
  return (
    <Card title="Time to reply">
      <div class="legs">
        {SIDES.map((side, index) => (
          <div class={`leg-${index}`} id={side}>
            <span class="badge">{side}</span>
            <strong>{medianOf(side)}</strong>
            <span class="muted">
              median · {KINDS[setting[side]]} · {HEARD[side]}
            </span>
          </div>
        ))}
      </div>
      {turns.length === 0 && <Empty>Each turn shows here once both legs have met it.</Empty>}
      <ol class="turns">
        {[...new Set(turns.map(({ turn }) => turn))].toReversed().map((number) => (
          <li key={number}>
            <span class="muted">Turn {number + 1}</span>
            {turns
              .filter(({ turn }) => turn === number)
              .map((turn) => (
                <div class={`leg-${SIDES.indexOf(turn.side)}`}>
                  <i
                    style={{ width: turn.outcome === "answered" ? `${(75 * turn.responseMs!) / longestMs}%` : "3px" }}
                  />
                  {describe(turn)}
                </div>
              ))}
          </li>
        ))}
      </ol>
      <p class="muted">From your last word to the first of the reply, measured in the sound at the router.</p>
    </Card>
  );
}
