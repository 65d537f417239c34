// Whether each launch is healthy, what is to blame if not, and the controls.
import type { VNode } from "preact";
import { plural } from "../../../analyzers/figures.ts";
import type { LaunchView, ShadowView, Surveyed } from "../../console-api.ts";
import { Gates } from "../../views/gates.tsx";
import { Badge, Card, Empty, Findings, Grid, toneOf, type Tone } from "../../views/parts.tsx";
import { ActionButton, killShadows, launchActions, restore, stepText } from "../actions.tsx";
import { useLive } from "../api.ts";
import { Awaited, NoSessions, Prose, timeText, type PageProps } from "../widgets.tsx";

const MOST_REASONS = 3;

function Tile({ name, value, tone }: { name: string; value: string; tone?: Tone }): VNode {
  return (
    <div class={tone}>
      <dt>{name}</dt>
      <dd>{value}</dd>
    </div>
  );
}

function driftTile({ check }: ShadowView): { value: string; tone?: Tone } {
  if (check && check.state !== "pass")
    return { value: plural(check.problems.length, "problem"), tone: toneOf(check.state) };
  return check?.blessed ? { value: "none", tone: "good" } : { value: check ? "not blessed" : "checking" };
}

function Steps({ steps, launch }: ShadowView): VNode {
  const now = launch?.phase === "passed" ? Infinity : (launch?.step ?? 0) - 1;
  const tone = launch?.result === "fail" ? "bad" : launch?.phase === "running" ? "leg-0" : "warn";
  return (
    <ol class="steps" aria-label="Steps">
      {steps.map((step, index) => (
        <li class={index < now ? "good" : index === now ? tone : ""} aria-current={index === now && "step"}>
          <strong>{stepText(step)}</strong>{" "}
          {index < now
            ? "passed"
            : index === now
              ? launch!.phase.replaceAll("_", " ")
              : step.approval && "needs approval"}
        </li>
      ))}
    </ol>
  );
}

function Shadow({ shadow, status }: { shadow: ShadowView; status: LaunchView }): VNode {
  const { name, route, percent, open, killed, launch, verdict, steps, holds, check } = shadow;
  const reasons = verdict?.reasons.filter(({ gate }, index) => index < MOST_REASONS || gate === "isolation") ?? [];
  const sentences = new Set([
    ...(launch && launch.phase !== "running" ? [launch.text] : []),
    ...(check?.problems ?? []),
    ...holds,
    ...(launch?.waitingFor ?? []),
    ...reasons.map(({ text }) => text),
  ]);
  const actions = [...launchActions(shadow), ...(killed ? [] : [killShadows(status, name)])];
  const buttons = actions.map((action) => <ActionButton key={action.verb} action={action} />);
  return (
    <Card
      title={`Shadow ${name}`}
      note={`Route ${route}, ${steps.length === 0 ? "fixed share" : launch ? `launch ${launch.id}` : "launch not started"}`}
      aside={<div class="buttons">{buttons}</div>}
    >
      <dl class="tiles">
        <Tile name="Verdict" value={verdict?.state ?? "no data"} tone={verdict && toneOf(verdict.state)} />
        <Tile name="Share" value={killed ? "killed" : `${percent}%`} tone={killed ? "bad" : undefined} />
        <Tile name="Open sessions" value={`${open} of ${status.sessions.open}`} />
        <Tile name="Sessions judged" value={String(verdict?.sessions ?? 0)} />
        <Tile name="Config drift" {...driftTile(shadow)} />
      </dl>
      {steps.length > 0 && <Steps {...shadow} />}
      <ul class="sentences">
        {[...sentences].map((text) => (
          <li>
            <Prose text={text} />
          </li>
        ))}
      </ul>
      {verdict && <Gates gates={verdict.gates} />}
    </Card>
  );
}

function Kills({ kills }: LaunchView): VNode {
  return (
    <Card title="Kills in force">
      <Grid heads={["Kill", "Since", "By", "Reason", ""]}>
        {kills.map(({ text, selector, time, actor, reason }) => (
          <tr key={text}>
            <th scope="row">{text}</th>
            <td class="time">{timeText(time)}</td>
            <td>{actor}</td>
            <td>{reason}</td>
            <td class="number">
              <ActionButton action={restore(text, selector)} />
            </td>
          </tr>
        ))}
      </Grid>
    </Card>
  );
}

const ACTION_TONES: Record<string, Tone> = {
  kill: "bad",
  killed: "bad",
  rolled_back: "bad",
  isolated: "bad",
  passed: "good",
  advanced: "good",
};

export function LaunchPage({ status, scope }: PageProps): VNode {
  const surveyed = useLive<Surveyed>("survey", scope);
  return (
    <>
      <Card title="Findings">
        <Awaited live={surveyed}>
          {({ survey, findings }) =>
            survey.legs.length > 0 ? <Findings findings={findings} /> : <NoSessions status={status} />
          }
        </Awaited>
      </Card>
      {status.shadows.length === 0 && (
        <Empty>
          <Prose text="The config has no shadow, so only the primary is measured. Add one under a route's `shadows`." />
        </Empty>
      )}
      {status.shadows.map((shadow) => (
        <Shadow key={shadow.name} shadow={shadow} status={status} />
      ))}
      {status.kills.length > 0 && <Kills {...status} />}
      <Card title="Audit trail" note={`Newest first. Site ${status.site}, config ${status.configHash}.`}>
        <Grid heads={["Time", "By", "Action", "What"]}>
          {status.audit.map(({ time, actor, action, shadow, text, reason }) => (
            <tr>
              <td class="time">{timeText(time)}</td>
              <td>{actor}</td>
              <td>
                <Badge tone={ACTION_TONES[action] ?? "plain"}>{action.replaceAll("_", " ")}</Badge>
              </td>
              <td>
                <Prose text={`${shadow ? `${shadow}: ` : ""}${text}`} /> {reason && <q>{reason}</q>}
              </td>
            </tr>
          ))}
        </Grid>
      </Card>
    </>
  );
}
