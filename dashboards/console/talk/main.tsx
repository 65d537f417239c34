// The talk page: a call through the router, its transcript, and both legs' latency.
import { render, type VNode } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { messageOf } from "../../../media/errors.ts";
import type { TalkSetting, TalkTurn } from "../../talk-api.ts";
import { Card, Empty } from "../../views/parts.tsx";
import { prepare } from "./call.ts";
import { Latency } from "./latency.tsx";
import "../../views/style.css";
import "./style.css";

const POLL_MS = 1000;

const ask = async <Answer,>(path: string): Promise<Answer> => (await fetch(`api/${path}`)).json();

type Said = { speaker: "caller" | "agent"; text: string };

function added(lines: Said[], { speaker, text }: Said): Said[] {
  const last = lines.at(-1);
  return last?.speaker === speaker
    ? lines.with(-1, { speaker, text: last.text + text })
    : [...lines, { speaker, text }];
}

function Talk({ setting }: { setting: TalkSetting }): VNode {
  const [calls, setCalls] = useState(0);
  const [state, setState] = useState<"idle" | "connecting" | "talking">("idle");
  const [sinceMs, setSince] = useState<number>();
  const [lines, setLines] = useState<Said[]>([]);
  const [turns, setTurns] = useState<TalkTurn[]>([]);
  const [roundTripMs, setRoundTrip] = useState<number>();
  const [problem, setProblem] = useState<string>();
  const call = useMemo(
    () =>
      prepare(setting, {
        words: (speaker, text) => setLines((before) => added(before, { speaker, text })),
        connected: () => setState("talking"),
        ended() {
          setState("idle");
          setCalls(calls + 1);
        },
      }),
    [calls],
  );

  useEffect(() => {
    const poll = async (): Promise<void> => {
      setTurns(await ask(`turns?since=${sinceMs}`));
      setRoundTrip(await (await call).roundTripMs());
    };
    const lost = (): void => setProblem("Understudy does not answer. Is `understudy talk` still running?");
    const timer = sinceMs && setInterval(() => void poll().catch(lost), POLL_MS);
    return () => clearInterval(timer);
  }, [sinceMs, call]);

  async function toggle(): Promise<void> {
    const { start, hangUp } = await call;
    if (state !== "idle") return hangUp();
    setState("connecting");
    setProblem(undefined);
    setSince(Date.now());
    setLines([]);
    setTurns([]);
    await start().catch((error: unknown) => {
      setProblem(`The call did not start: ${messageOf(error)}`);
      hangUp();
    });
  }

  const trip = roundTripMs === undefined ? "" : ` · round trip ${Math.round(roundTripMs)} ms`;
  return (
    <main>
      <header>
        <div>
          <h1>Talk to Understudy</h1>
          <p class="muted">
            Your voice goes through the router to two copies of the reference pipeline. You hear one, and both are
            timed. <a href={setting.consoleLink}>Open the console</a>
          </p>
        </div>
        <span role="status" class={`badge ${state === "talking" ? "good" : "plain"}`}>
          {{ idle: "Not in a call", connecting: "Connecting…", talking: `In a call${trip}` }[state]}
        </span>
        <button class={state === "idle" ? "leg-0" : "bad"} onClick={toggle}>
          {state === "idle" ? "Start talking" : "Hang up"}
        </button>
      </header>
      {problem && (
        <p role="alert" class="card bad">
          {problem}
        </p>
      )}
      <div class="halves">
        <Card title="Transcript">
          {lines.length === 0 && (
            <Empty>
              {setting.simulated
                ? "The engine is simulated: it replies when you pause, and understands nothing."
                : "Try “What time is it?”, “What is forty two divided by six?” or “Set a timer for ten seconds.”"}
            </Empty>
          )}
          <div role="log" class="scroll">
            <ol class="transcript">
              {lines.map(({ speaker, text }) => (
                <li class={speaker}>{text}</li>
              ))}
            </ol>
          </div>
        </Card>
        <Latency setting={setting} turns={turns} />
      </div>
    </main>
  );
}

render(<Talk setting={await ask<TalkSetting>("setting")} />, document.body);
