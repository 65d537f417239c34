// What the pages share: waiting for an answer, choosing among links, and sentences that hold commands.
import type { ComponentChildren, VNode } from "preact";
import type { LaunchView } from "../console-api.ts";
import { Empty, type Tone } from "../views/parts.tsx";
import type { Live } from "./api.ts";
import { urlWith, type Params } from "./location.ts";

export interface PageProps {
  params: Params;
  /** The period or the run that the figures cover, as parameters of the API. */
  scope: Params;
  status: LaunchView;
}

export const timeText = (time: string | number): string => new Date(time).toLocaleString("sv");

/** What stands between backticks is a command. */
export function Prose({ text }: { text: string }): VNode {
  return <>{text.split("`").map((part, index) => (index % 2 === 1 ? <code>{part}</code> : part))}</>;
}

export function Notice({ tone, text }: { tone: Tone; text: string }): VNode {
  return (
    <p class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Prose text={text.replace(/^(the|no|there|cannot) /, (word) => word[0]!.toUpperCase() + word.slice(1))} />
    </p>
  );
}

export function Awaited<Answer>(props: { live: Live<Answer>; children(answer: Answer): ComponentChildren }): VNode {
  const { answer, problem } = props.live;
  return (
    <>
      {problem && <Notice tone="bad" text={`${problem.text}${answer ? " What is shown is out of date." : ""}`} />}
      {answer
        ? props.children(answer)
        : !problem && (
            <p class="empty" aria-busy="true">
              Loading…
            </p>
          )}
    </>
  );
}

export function NoSessions({ status }: Pick<PageProps, "status">): VNode {
  return (
    <Empty>
      No sessions in this period. Choose a longer one, or send calls to <code>{status.listen}</code>.
    </Empty>
  );
}

/** Links that each set one parameter of the view. `options` maps a value to its name. */
export function Choice(props: {
  label: string;
  param: string;
  chosen: string;
  options: Record<string, string>;
}): VNode {
  return (
    <nav class="choice" aria-label={props.label}>
      {Object.entries(props.options).map(([value, name]) => (
        <a href={urlWith({ [props.param]: value })} aria-current={value === props.chosen}>
          {name}
        </a>
      ))}
    </nav>
  );
}
