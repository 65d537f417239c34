// Everything that the meters produce and the store keeps. A value that was not measured is absent, never 0.
// Fields named `…At` are wall-clock times in milliseconds since 1970; durations come from the monotonic clock.

import type { Hop } from "../media/calls/hop.ts";

export const PRIMARY = "primary";
/** The route of what the load generator measured at its own end. No route of a config can have this name. */
export const LOAD_ROUTE = "(load)";

/** The labels that all of a session's legs share. One that is not known is the empty string. */
export interface SessionLabels {
  route: string;
  site: string;
  region: string;
  source: string;
  transport: string;
  configHash: string;
}

export interface LegLabels extends SessionLabels {
  /** `primary`, or the shadow's name. */
  leg: string;
  engine: string;
  /** The launch step under which the session began, as an opaque id; empty outside a launch. */
  step: string;
}

export interface LegScoped {
  /** Sixteen hexadecimal digits, minted by whoever measures the session. */
  session: string;
  /** Replaced, never changed in place, so a sink may cache by identity. */
  labels: LegLabels;
}

/** The values of one frame, in the order they take in `FrameRun.values`. */
export const FRAME_COLUMNS = {
  /** `offset` is the time since the run began; `flags` holds `FRAME_FLAGS`. The rest are metrics in milliseconds. */
  in: ["offset", "flags", "uplink", "router"],
  out: ["offset", "flags", "router", "frame", "late", "network", "queue", "inference", "encode", "unattributed"],
} as const;

export const FRAME_FLAGS = { speech: 1, spoiled: 2 } as const;

/** About a second of one leg's frames, toward the backend (`in`) or from it (`out`). */
export interface FrameRun extends LegScoped {
  direction: "in" | "out";
  at: number;
  /** The session's age when the run began. */
  ageMs: number;
  count: number;
  /** `count` rows of `FRAME_COLUMNS[direction]`, with NaN for absent. Reused once the sink returns. */
  values: Float32Array;
}

/**
 * How one leg met the end of the caller's speech.
 * - `answered`: it replied after `responseMs`.
 * - `censored`: the caller spoke again or left first, so the reply takes at least `responseMs`.
 * - `speaking`, `tool`: it was already speaking, or waited for a tool.
 * - `starting`: a leg of the pair had not caught up yet.
 * - `spoiled`: the router lagged, or ended the leg.
 */
export type TurnOutcome = "answered" | "censored" | "speaking" | "tool" | "starting" | "spoiled";

export interface TurnResult {
  outcome: TurnOutcome;
  responseMs?: number;
}

export interface TurnRecord extends LegScoped, TurnResult {
  /** Counts from 0, and names the same turn on every leg of the session. */
  turn: number;
  /** When the caller stopped speaking. */
  at: number;
  ageMs: number;
  speechMs: number;
  /** Present when the caller began this turn while the leg was speaking, and the leg fell silent. */
  yieldMs?: number;
}

/** Why a leg ended, and whom that counts against. What counts against `router` is left out of comparisons. */
export const LEG_ENDS = {
  closed: "nobody",
  caller_left: "nobody",
  caller_fault: "nobody",
  unreachable: "backend",
  refused: "backend",
  quota: "backend",
  setup_timeout: "backend",
  abnormal_close: "backend",
  not_reading: "backend",
  flooding: "backend",
  rubbish: "backend",
  shed: "router",
  killed: "router",
  shutdown: "router",
  router_fault: "router",
  tap_lost: "router",
} as const;
export type LegEnd = keyof typeof LEG_ENDS;

/** How a backend's engine became known. One known by `address` may be a load balancer. */
export type EngineOrigin = "header" | "event" | "address";

export interface LegRecord extends LegScoped {
  protocol: string;
  at: number;
  durationMs: number;
  /** The length of each part of setup that was completed, such as `connect`, `tls`, `upgrade`, `ready`, `catchup`. */
  setupParts: Record<string, number>;
  /** The sum of the parts; absent when setup never finished. */
  setupMs?: number;
  /** From the first close request to the end of the connection. */
  teardownMs?: number;
  end: LegEnd;
  /** The WebSocket close code, or the HTTP status of a refusal. */
  code?: number;
  framesIn: number;
  framesOut: number;
  /** Its WebRTC connections, if it has any. The primary's leg also has the caller's. */
  hops?: Hop[];
}

export interface SessionRecord {
  session: string;
  labels: SessionLabels;
  /** A keyed hash of the application's own call id; empty without one. */
  callHash: string;
  at: number;
  durationMs: number;
  shadows: string[];
}

/** Something that happened on a leg. `name` is a tool's name, an error code or a cause: never content. */
export interface EventRecord extends LegScoped {
  at: number;
  ageMs: number;
  /** `open` marks the start of a leg; `drop` is something that a shadow was not sent; `distance` times the caller's round trip. */
  kind:
    | "open"
    | "distance"
    | "tool_call"
    | "tool_result"
    | "stand_in"
    | "error"
    | "drop"
    | "delegation"
    | "handoff"
    | "compaction";
  name: string;
  count: number;
  durationMs?: number;
  /** On `open`, so that a call can be found while it lasts, and after a crash that left no session record. */
  callHash?: string;
}

/** What one leg did during one age band. */
export interface LegEvidence {
  engine: string;
  engineOrigin?: EngineOrigin;
  /** Present in the first band, once setup finished. */
  setupMs?: number;
  /** Present if the leg ended in this band. */
  end?: LegEnd;
  /** Spoiled frames are in neither count. */
  audibleFrames: number;
  lateFrames: number;
  errors: number;
  /** The two legs of a pair list the same turns, in the same order. */
  turns: TurnResult[];
}

export const BAND_MS = 5 * 60_000;

/**
 * The judge's unit: one session over one age band, written when the band or the pair ends. There is one for each
 * shadow, labelled as that shadow, and one for the primary alone, whether or not the session was sampled.
 */
export interface EvidenceRecord extends LegScoped {
  /** When the session began. */
  at: number;
  /** Band n covers ages from n to n + 1 times `BAND_MS`. */
  band: number;
  /** How much of the band the record covers. */
  durationMs: number;
  /** The shadows that the session was copied to. */
  shadows: string[];
  primary: LegEvidence;
  shadow?: LegEvidence;
}

/** Takes records on a media loop, so it never blocks or throws. */
export interface RecordSink {
  frames(run: FrameRun): void;
  turn(record: TurnRecord): void;
  leg(record: LegRecord): void;
  session(record: SessionRecord): void;
  event(record: EventRecord): void;
  evidence(record: EvidenceRecord): void;
}
