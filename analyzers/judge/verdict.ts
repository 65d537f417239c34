// What the judge says. All of it is plain JSON, and shares are fractions (0.01 is 1%).

/** What a gate needs to have been measured. */
export type Metric = "response" | "unanswered" | "lateFrames" | "failedSetups" | "errors" | "abnormalCloses" | "quota";

/** The metrics that a pairing cannot measure, each with the cause in words, such as "raw carries no audio". */
export type Inapplicable = Partial<Record<Metric, string>> & {
  /** Single gates, by name, whose metric can still be judged by another gate or by a limit. */
  gates?: Record<string, string>;
};

export type VerdictState = "pass" | "fail" | "undecided";

/** At most one of these is set. With none, the slice is every session's first age band. */
export interface SliceLabel {
  region?: string;
  source?: string;
  engine?: string;
  band?: number;
}

export interface Effect {
  /** The mean of the per-session shares. */
  estimate: number;
  /** Holds at every look at once. It lies above the margin on a fail, and below it on a pass. */
  interval: [low: number, high: number];
}

export interface Reason extends SliceLabel, Partial<Effect> {
  /** A gate's name, or `evidence` for what concerns no one gate. */
  gate: string;
  text: string;
  /** Roughly how many more sessions would settle it, if they are like those so far. */
  moreSessions?: number;
}

/** One gate over all sessions. A gate can pass here and still fail in a slice. */
export interface GateResult extends Partial<Effect> {
  gate: string;
  state: VerdictState | "inapplicable";
  margin: number;
  /** The sessions that gave this gate evidence. */
  sessions: number;
  text: string;
  moreSessions?: number;
}

export interface SickEngine {
  engine: string;
  /** Known by its address alone, so it may be a load balancer: never isolate it automatically. */
  byAddress: boolean;
}

export interface Decision {
  state: VerdictState;
  /** An early ramp step may advance: nothing fails or is about to, and the median gate passes. */
  mayAdvance: boolean;
  /** The last step may end: every gate passes. */
  mayFinish: boolean;
  /** On a fail, the engines that account for all of it. Empty when the fault is wider. */
  confinedTo: SickEngine[];
  /** Quota refusals are over their margin, which holds a ramp and does not fail it. */
  quotaHold: boolean;
}

export interface Verdict extends Decision {
  shadow: string;
  /** Sessions judged. */
  sessions: number;
  /** Sessions left out because the router ended a leg. */
  leftOut: number;
  /** How many engines served the judged sessions. */
  engines: number;
  /** Never empty; the most telling comes first. */
  reasons: Reason[];
  gates: GateResult[];
}
