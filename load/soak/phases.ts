// The load of a soak. Under a flat load, time, sessions, turns and silence all rise together, and growth could follow
// any of them. So a few calls last throughout, and the other callers go through phases that each bring one of these.
import { behaviour, ORDERLY } from "../behaviour.ts";
import type { LoadSettings } from "../settings.ts";

/** The first is a warm-up. */
export const ROUNDS = 5;
/** In a shorter soak, no caller would have time to speak, reconnect and speak again. */
export const MIN_DURATION_MS = 100_000;
export const MIN_SESSIONS = 2;
const LONG_CALL_SHARE = 0.25;

export interface Phase {
  name: "short calls" | "talk" | "silence" | "rest";
  /** Of a round. */
  share: number;
  /** Absent if nobody calls. */
  load?: Partial<LoadSettings>;
}

const leave = { clean: 60, midReply: 5, reset: 15, halfOpen: 5, duringSetup: 15 };

export const PHASES: Phase[] = [
  {
    name: "short calls",
    share: 0.25,
    load: { sessionLength: { median: 1200, p95: 6000 }, callers: [behaviour.parse({ gap: "2s", leave })] },
  },
  {
    name: "talk",
    share: 0.35,
    load: { callers: [behaviour.parse({ ...ORDERLY, reconnect: 50, reconnectAfter: "200ms" })] },
  },
  { name: "silence", share: 0.25, load: { callers: [behaviour.parse({ ...ORDERLY, gap: "365d" })] } },
  { name: "rest", share: 0.15 },
];

const STEADY = { arrivals: undefined, turns: undefined, sessionLength: undefined, outages: [] };
const longCalls = ({ sessions }: LoadSettings): number => Math.ceil(sessions * LONG_CALL_SHARE);

/** They are ended by a signal, once the last phase is over. */
export function longCallsOf(settings: LoadSettings): LoadSettings {
  const callers = [behaviour.parse({ leave: { clean: 1 } })];
  return { ...settings, ...STEADY, callers, sessions: longCalls(settings), duration: 10 * settings.duration };
}

export function phaseOf(settings: LoadSettings, { share, load }: Phase, index: number): LoadSettings {
  const duration = (settings.duration * share) / ROUNDS;
  const sessions = settings.sessions - longCalls(settings);
  return { ...settings, ...STEADY, ...load, sessions, duration, seed: settings.seed + 1 + index };
}
