// What a controller is joined to: its config, the media workers below it, and in a fleet the controllers of other routers.
import type { Policy } from "../policy.ts";
import type { CandidateConfig } from "./candidate.ts";
import type { Controller } from "./controller.ts";
import type { LaunchState } from "./saved.ts";
import type { WebhookSettings } from "./settings.ts";
import type { CallersStatus, ShadowStatus } from "./status.ts";
import type { Seen } from "./traffic.ts";

export interface ControlConfig {
  site: string;
  routes: string[];
  candidates: CandidateConfig[];
  webhook?: WebhookSettings;
}

/** Resolves once every media worker follows the policy, but for the `unconfirmed` that did not answer in time. */
export type Apply = (policy: Policy) => Promise<{ legsEnded: number; unconfirmed: number }>;

export interface Outcome {
  legsEnded: number;
  /** What else changed because of it. */
  notes: string[];
  warnings: string[];
  /** In a fleet: each router, this one included. */
  routers?: { name: string; confirmed: boolean }[];
  /** Some router may not have it yet. */
  partial?: true;
}

/** What is asked of the leading controller. Even `shadow` is, so that no deployment acts on an old result. */
export type Commands = {
  [Name in "command" | "restore" | "estimate" | "shadow"]: (
    ...parameters: Parameters<Controller[Name]>
  ) => ReturnType<Controller[Name]> | Promise<Awaited<ReturnType<Controller[Name]>>>;
};

export interface Peers {
  /** Passes on a change that is being made `here`, and adds what came of it elsewhere. */
  tell(here: Promise<Outcome>): Promise<Outcome>;
  sites(): string[];
}

/** What a following controller knows of the leader's. Read from storage, it holds the launches alone. */
export interface View {
  launches: LaunchState;
  callers?: CallersStatus;
  shadows?: ShadowStatus[];
  seen?: Seen;
}
