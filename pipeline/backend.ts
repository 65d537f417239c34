// What all calls share, and what is known of one when it connects.
import type { Clock } from "../media/clock.ts";
import type { Dialect } from "../media/dialects/dialect.ts";
import type { Logger } from "../telemetry/log.ts";
import type { App, SavedCall } from "./app/call.ts";
import type { FeatureKills } from "./features.ts";
import type { Pool, Seat } from "./pool.ts";
import type { PipelineSettings } from "./settings.ts";

export interface Backend {
  settings: PipelineSettings;
  clock: Clock;
  log: Logger;
  pool: Pool;
  app: App;
  features: FeatureKills;
}

export interface Arrival {
  /** Unguessable, since it is all that a reconnect needs. */
  id: string;
  dialect: Dialect;
  seat: Seat;
  /** Empty when not known. */
  region: string;
  source: string;
  shadow: boolean;
  /** The peer asked for timing events. */
  timing: boolean;
  /** Present on a reconnect. */
  saved?: SavedCall;
}
