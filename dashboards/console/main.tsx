// The console's frame: signing in, the bar, whether callers are well, and the page that the URL names.
import { render, type VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { LaunchView } from "../console-api.ts";
import { Card, Empty, SessionsUrl, type Tone } from "../views/parts.tsx";
import { ActionButton, Confirm, killShadows, Propose, type Action } from "./actions.tsx";
import { hasToken, signIn, takeTokenFromLink, useLive } from "./api.ts";
import { urlOf, urlWith, useView } from "./location.ts";
import { EnginesPage } from "./pages/engines.tsx";
import { LatencyPage } from "./pages/latency.tsx";
import { LaunchPage } from "./pages/launch.tsx";
import { RunsPage } from "./pages/runs.tsx";
import { SessionPage } from "./pages/session.tsx";
import { SessionsPage } from "./pages/sessions.tsx";
import { Awaited, Choice, Notice, type PageProps } from "./widgets.tsx";
import "../views/style.css";
import "./style.css";

const TABS = { launch: "Launch", engines: "Engines", latency: "Latency", sessions: "Sessions", runs: "Runs" };
const PAGES = new Map<string, (props: PageProps) => VNode>([
  ["launch", LaunchPage],
  ["engines", EnginesPage],
  ["latency", LatencyPage],
  ["sessions", SessionsPage],
  ["session", SessionPage],
  ["runs", RunsPage],
]);
const PERIODS = { "5m": "5 min", "1h": "1 hour", "24h": "1 day", "30d": "30 days" };
const CALLER_TONES: Record<LaunchView["callers"]["state"], Tone> = {
  ok: "good",
  unknown: "plain",
  harmed: "bad",
  failing: "bad",
};

function SignIn(): VNode {
  function submit(event: Event): void {
    event.preventDefault();
    signIn(String(new FormData(event.currentTarget as HTMLFormElement).get("token")));
  }
  return (
    <main class="narrow">
      <Card title="Understudy needs its admin token">
        <form onSubmit={submit}>
          <p>
            Open the link that <code>understudy console</code> prints, or paste <code>admin.token</code> from the data
            folder.
          </p>
          {hasToken() && <Notice tone="bad" text="That token was refused." />}
          <label>
            Admin token
            <input name="token" type="password" autocomplete="off" required autofocus />
          </label>
          <button class="main">Open the console</button>
        </form>
      </Card>
    </main>
  );
}

function NoSuchPage(): VNode {
  return <Empty>The console has no such page. Choose one above.</Empty>;
}

function Console(): VNode {
  const { page, params } = useView();
  const live = useLive<LaunchView>("launch", {}, 1000);
  const [action, setAction] = useState<Action>();
  const [outcome, setOutcome] = useState<string>();
  useEffect(() => setOutcome(undefined), [page]);
  if (live.problem?.code === "bad_token") return <SignIn />;

  const { since = "1h", run } = params;
  const Page = PAGES.get(page) ?? NoSuchPage;
  return (
    <Propose.Provider value={setAction}>
      <header class="bar">
        <strong>Understudy</strong>
        <nav class="tabs" aria-label="Views">
          {Object.entries(TABS).map(([tab, name]) => (
            <a href={urlOf(tab)} aria-current={tab === (page === "session" ? "sessions" : page)}>
              {name}
            </a>
          ))}
        </nav>
        {run === undefined ? (
          <Choice label="Period" param="since" chosen={since} options={PERIODS} />
        ) : (
          <span>
            Run {run} · <a href={urlWith({ run: undefined })}>Back to live</a>
          </span>
        )}
        {live.answer && <ActionButton action={killShadows(live.answer)} label="Kill all" />}
      </header>
      <main>
        {outcome && <Notice tone="plain" text={outcome} />}
        <Awaited live={live}>
          {(status) => (
            <SessionsUrl.Provider value={(place, measure) => urlOf("sessions", { ...place, measure })}>
              {!live.problem && (page === "launch" || CALLER_TONES[status.callers.state] === "bad") && (
                <Notice tone={CALLER_TONES[status.callers.state]} text={status.callers.text} />
              )}
              {status.alerts.map((alert) => (
                <Notice tone="warn" text={alert} />
              ))}
              <Page params={params} scope={run === undefined ? { since } : { run }} status={status} />
            </SessionsUrl.Provider>
          )}
        </Awaited>
      </main>
      {action && <Confirm action={action} onClose={(told) => (setAction(undefined), setOutcome(told))} />}
    </Propose.Provider>
  );
}

takeTokenFromLink();
addEventListener("hashchange", takeTokenFromLink);
render(<Console />, document.body);
