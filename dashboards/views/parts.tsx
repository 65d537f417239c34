// Small parts that every view uses, in the console and in the HTML report alike.
import { createContext, type ComponentChildren, type VNode } from "preact";
import { useContext } from "preact/hooks";
import type { Finding } from "../../analyzers/findings/findings.ts";
import type { Measure, Place } from "../../analyzers/survey/measures.ts";

export const MEASURE_NAMES: Record<Measure, string> = {
  response: "Reply time",
  late: "Late frames",
  frame: "Frame latency",
  network: "Network",
  queue: "Queue",
  inference: "Inference",
  encode: "Encode",
  unattributed: "Unattributed",
  distance: "Caller's distance",
};

interface Wrapping {
  children?: ComponentChildren;
}

/** Where the worst sessions of a place are listed. A report has no such page. */
export const SessionsUrl = createContext<((place: Place, measure: Measure) => string) | undefined>(undefined);

export function ToSessions({ place, measure, children }: Wrapping & { place: Place; measure: Measure }): VNode {
  const urlOf = useContext(SessionsUrl);
  return urlOf ? <a href={urlOf(place, measure)}>{children}</a> : <span>{children}</span>;
}

export type Tone = "good" | "bad" | "warn" | "plain";

const TONES: Record<string, Tone> = { pass: "good", fail: "bad", undecided: "warn", void: "warn" };
export const toneOf = (state: string): Tone => TONES[state] ?? "plain";

export function Badge({ tone, children }: Wrapping & { tone: Tone }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Card(props: Wrapping & { title: ComponentChildren; note?: string; aside?: ComponentChildren }): VNode {
  return (
    <section class="card">
      <header>
        <div>
          <h2>{props.title}</h2>
          {props.note && <p class="muted">{props.note}</p>}
        </div>
        {props.aside}
      </header>
      {props.children}
    </section>
  );
}

export function Empty({ children }: Wrapping): VNode {
  return <p class="empty">{children}</p>;
}

/** A heading that begins with `#` is that of a column of numbers. */
export function Grid({ heads, children }: Wrapping & { heads: string[] }): VNode {
  return (
    <div class="scrolls">
      <table>
        <thead>
          <tr>
            {heads.map((head) => (
              <th scope="col" class={head.startsWith("#") ? "number" : undefined}>
                {head.replace(/^#/, "")}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

export function Legend({ items }: { items: { name: string; colour: string; detail?: string }[] }): VNode {
  return (
    <ul class="legend">
      {items.map(({ name, colour, detail }) => (
        <li class={colour}>
          {name} <span class="muted">{detail}</span>
        </li>
      ))}
    </ul>
  );
}

const MOST_FINDINGS = 8;

export function Findings({ findings }: { findings: Finding[] }): VNode {
  const linked = useContext(SessionsUrl) !== undefined;
  const more = findings.length - MOST_FINDINGS;
  if (findings.length === 0) return <Empty>No engine, region or stage stands out in these sessions.</Empty>;
  return (
    <ul class="findings">
      {findings.slice(0, linked ? MOST_FINDINGS : undefined).map(({ kind, bad, text, place, measure }) => (
        <li key={JSON.stringify([kind, place, measure])}>
          <Badge tone={bad ? "bad" : "good"}>{kind === "difference" ? (bad ? "worse" : "better") : kind}</Badge>
          <span>
            {text}{" "}
            {linked && bad && (
              <ToSessions place={place} measure={measure}>
                Worst sessions
              </ToSessions>
            )}
          </span>
        </li>
      ))}
      {linked && more > 0 && (
        <li class="muted">
          And {more} more, which <code>understudy report --json</code> lists.
        </li>
      )}
    </ul>
  );
}
