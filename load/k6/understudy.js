// Voice callers for k6. Each virtual user carries many calls on one timer, since a socket for each costs far more.
import exec from "k6/execution";
import { setTimeout } from "k6/timers";
import { Call, FRAME_MS, lag } from "./call.js";

const CALLS_PER_USER = 50;
const REDIAL_MS = 1000;
/** How long the last calls may take to close. */
const CLOSING_MS = 20_000;

const usersFor = (plan) => Math.ceil(plan.peakSessions / CALLS_PER_USER);

export function optionsFor(plan) {
  const { failed, onTime, cleanSessions, answered, ...times } = plan.thresholds;
  const thresholds = { voice_sessions: ["count>0"], voice_failed: [`rate<=${failed / 100}`] };
  const shares = { voice_on_time: onTime, voice_clean_sessions: cleanSessions, voice_answered: answered };
  for (const [name, least] of Object.entries(shares)) if (least) thresholds[name] = [`rate>=${least / 100}`];
  for (const name of ["setup", "response", "frame"].filter((each) => times[each])) {
    thresholds[`voice_${name}`] = Object.entries(times[name]).map(
      ([percentile, limitMs]) => `${percentile.replace(/^p(\d+)/, "p($1)")}<=${limitMs}`,
    );
  }
  const maxDuration = `${Math.ceil(plan.durationMs + CLOSING_MS)}ms`;
  return {
    scenarios: { voice: { executor: "per-vu-iterations", vus: usersFor(plan), iterations: 1, maxDuration } },
    thresholds,
    // The URL may hold a token, and would make a series of each call.
    systemTags: ["status"],
    summaryTrendStats: ["count", "med", "p(95)", "p(99)", "max"],
  };
}

/** Plays this virtual user's part. A seat has one caller with open arrivals, and otherwise one after another. */
export function play(plan) {
  const mine = (_, index) => index % usersFor(plan) === exec.scenario.iterationInTest % usersFor(plan);
  const waiting = plan.seats.filter(mine).map((seat) => ({ ...seat, served: 0 }));
  const outages = plan.outages.slice();
  const calls = new Set();
  const startMs = Date.now();
  const elapsedMs = () => Date.now() - startMs;

  function dial(seat) {
    const call = new Call(plan, seat.callers[seat.served++ % seat.callers.length], (failed) => {
      calls.delete(call);
      if (plan.refill) waiting.push({ ...seat, atMs: elapsedMs() + (failed ? REDIAL_MS : 0) });
    });
    calls.add(call);
  }

  function tick(count) {
    const dueMs = count * FRAME_MS;
    const over = dueMs >= plan.durationMs;
    if (over && calls.size === 0) return;
    if (count % 10 === 0) lag.add(Math.max(0, elapsedMs() - dueMs));
    while (!over && waiting.length > 0 && waiting[0].atMs <= dueMs) dial(waiting.shift());
    const outage = outages.length > 0 && outages[0].atMs <= dueMs ? outages.shift() : undefined;
    for (const call of calls) {
      if (over) call.leave();
      else if (outage && 100 * Math.random() < outage.share) call.reconnect();
      call.tick(startMs + dueMs);
    }
    // Deadlines are absolute, so a late tick does not delay the next.
    setTimeout(() => tick(count + 1), dueMs + FRAME_MS - elapsedMs());
  }
  tick(0);
}
