// The changes that the console can make, each with its effect in words, and the dialog that shows it first.
import { createContext, type VNode } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import { plural } from "../../analyzers/figures.ts";
import { messageOf } from "../../media/errors.ts";
import type { LaunchView, Selector, ShadowView } from "../console-api.ts";
import { Badge } from "../views/parts.tsx";
import { call, refresh } from "./api.ts";
import { Notice, Prose } from "./widgets.tsx";

export interface Action {
  verb: string;
  subject: string;
  effects: string[];
  path: string;
  selector?: Selector;
}

const UNTOUCHED = "Callers and the primary are not touched.";
const COPYING = ["running", "paused", "awaiting_approval"];

export function stepText({ percent, regions }: ShadowView["steps"][number]): string {
  return `${percent}%${regions ? ` of ${regions.join(", ")}` : ""}`;
}

function kill(subject: string, selector: Selector, ended: string, launchEffects: string[]): Action {
  const lasting = "Nothing more is copied there until the kill is restored, even after a restart.";
  return { verb: "Kill", subject, path: "kill", selector, effects: [ended, lasting, ...launchEffects, UNTOUCHED] };
}

const isCopying = ({ launch }: ShadowView): boolean => COPYING.includes(launch?.phase ?? "");

/** With no `name` it is every shadow. */
export function killShadows({ shadows }: LaunchView, name?: string): Action {
  const hit = shadows.filter((shadow) => shadow.name === (name ?? shadow.name));
  const open = hit.reduce((sum, shadow) => sum + shadow.open, 0);
  const launches = hit.filter(isCopying).map((it) => `The launch of ${it.name} drops to 0%, until it is resumed.`);
  return kill(name ?? "all shadows", { shadow: name }, `Ends ${plural(open, "open shadow leg")} now.`, launches);
}

function killEngine(shadow: ShadowView, engine: string, open: number | undefined): Action {
  const legs = open === undefined ? "every shadow leg" : plural(open, "open shadow leg");
  const launch = isCopying(shadow) ? [`The launch pauses at ${shadow.percent}%, until it is resumed.`] : [];
  const ended = `Ends ${legs} on ${engine} now. The other engines of ${shadow.name} go on.`;
  return kill(`engine ${engine} of ${shadow.name}`, { shadow: shadow.name, engine }, ended, launch);
}

export function restore(subject: string, selector: Selector): Action {
  const lifted = subject === "all" ? "Lifts every kill." : "Lifts this kill.";
  const effects = [
    `${lifted} New sessions may be copied there again.`,
    "A launch that it stopped waits to be resumed.",
  ];
  return { verb: "Restore", subject, path: "restore", selector, effects };
}

/** Those that its launch's phase allows. */
export function launchActions({ name, launch, steps, percent, killed }: ShadowView): Action[] {
  if (steps.length === 0 || killed) return [];
  const action = (verb: string, ...effects: string[]): Action => {
    const path = `shadows/${encodeURIComponent(name)}/${verb.toLowerCase()}`;
    return { verb, subject: `the launch of ${name}`, path, effects };
  };
  const enters = (index: number): string =>
    `The share goes from ${percent}% to ${stepText(steps[index] ?? steps.at(-1)!)}, and evidence starts afresh.`;
  const pause = action(
    "Pause",
    `The share stays at ${percent}% and does not advance.`,
    "A failing gate still stops it.",
  );
  const abort = action(
    "Abort",
    "The share goes to 0%, and the launch ends as failed. It cannot be resumed.",
    UNTOUCHED,
  );
  switch (launch?.phase) {
    case "running":
      return [pause, abort];
    case "awaiting_approval":
      return [action("Approve", enters(launch.step)), pause, abort];
    case "paused":
      return [action("Resume", `It goes on at ${percent}%, and advances when its gates allow.`), abort];
    case "killed":
      return [action("Resume", enters(launch.step - 1)), abort];
    default:
      return [action("Start", enters(0))];
  }
}

/** Opens the dialog, which outlives the button when a live update takes that away. */
export const Propose = createContext<(action: Action) => void>(() => {});

export function ActionButton({ action, label = action.verb }: { action: Action; label?: string }): VNode {
  const propose = useContext(Propose);
  const { verb, subject } = action;
  return (
    <button class={verb === "Kill" ? "bad" : ""} aria-label={`${verb} ${subject}`} onClick={() => propose(action)}>
      {label}
    </button>
  );
}

/** A kill concerns shadows alone, so the primary's engines get nothing. */
export function EngineControl(props: { status: LaunchView; leg: string; engine: string; open?: number }): VNode | null {
  const { status, leg, engine, open } = props;
  const shadow = status.shadows.find(({ name }) => name === leg);
  if (!shadow || engine === "") return null;
  const own: Selector = { route: shadow.route, site: status.site, shadow: leg, engine };
  const covers = ({ selector }: LaunchView["kills"][number]): boolean =>
    Object.entries(selector).every(([key, value]) => own[key] === value);
  if (status.kills.some(covers)) return <Badge tone="plain">killed</Badge>;
  if (shadow.launch?.isolated.includes(engine)) return <Badge tone="plain">isolated</Badge>;
  return <ActionButton action={killEngine(shadow, engine, open)} label={`Kill ${engine}`} />;
}

interface Outcome {
  legsEnded: number;
  notes: string[];
  warnings: string[];
}

/** `onClose` is given what came of the action, if it was confirmed. */
export function Confirm({ action, onClose }: { action: Action; onClose(outcome?: string): void }): VNode {
  const { verb, subject, effects, path, selector } = action;
  const dialog = useRef<HTMLDialogElement>(null);
  const outcome = useRef<string | undefined>(undefined);
  const [reason, setReason] = useState("");
  const [state, setState] = useState<{ sending?: boolean; problem?: string }>({});
  useEffect(() => dialog.current!.showModal(), []);

  async function confirm(event: Event): Promise<void> {
    event.preventDefault();
    setState({ sending: true });
    try {
      const { legsEnded, notes, warnings } = await call<Outcome>(path, { selector, reason: reason || undefined });
      const done = verb === "Kill" ? `Killed ${subject}: ended ${plural(legsEnded, "shadow leg")}.` : "Done.";
      outcome.current = [done, ...notes, ...warnings].join(" ");
      refresh();
      dialog.current!.close();
    } catch (error) {
      setState({ problem: messageOf(error) });
    }
  }

  return (
    <dialog ref={dialog} aria-labelledby="question" onClose={() => onClose(outcome.current)}>
      <form onSubmit={confirm}>
        <h2 id="question">{`${verb} ${subject}?`}</h2>
        <ul class="sentences">
          {effects.map((effect) => (
            <li>
              <Prose text={effect} />
            </li>
          ))}
        </ul>
        <label>
          Reason, for the audit trail
          <input maxLength={1000} value={reason} onInput={(event) => setReason(event.currentTarget.value)} />
        </label>
        {state.problem && <Notice tone="bad" text={state.problem} />}
        <div class="buttons">
          <button type="button" onClick={() => dialog.current!.close()}>
            Cancel
          </button>
          <button class={`main ${verb === "Kill" || verb === "Abort" ? "bad" : ""}`} disabled={state.sending}>
            {verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}
