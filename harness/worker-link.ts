// The calls between the main process and a media worker.
import type { RouterConfig } from "../shadow/router/context.ts";
import type { EngineEcho } from "../shadow/router/echoes.ts";
import type { RouterStatus } from "../shadow/router/router.ts";
import type { Policy } from "../shadow/policy.ts";
import type { RtpRequest, SidebandRequest } from "../shadow/taps/description.ts";
import type { Place } from "../shadow/webrtc/entrance.ts";
import type { Address } from "../media/units.ts";
import type { MetricsDelta } from "../telemetry/metrics/collector.ts";
import type { Batch } from "../telemetry/store/batch.ts";
import type { Spans } from "../telemetry/traces/tracing.ts";

export interface WorkerStart {
  config: RouterConfig;
  policy: Policy;
  address: Address;
  logLevel: string;
  /** Holds the id of the main process that owns the port. */
  ownerFile: string;
  /** Present if the config has `webrtc`. `inherited`: workers that outlived a crash may still hold the UDP ports. */
  webrtc?: Place & { inherited: boolean };
}

/** An `InputError` would lose its code on the way between processes. */
export type Refusable<Done> =
  | { done: Done; refused?: never }
  | { done?: never; refused: { code: string; message: string } };

export interface WorkerCalls {
  start(start: WorkerStart): Promise<void>;
  configure(config: RouterConfig): void;
  setPolicy(policy: Policy): number;
  renewLease(): void;
  endShadowing(ids: string[]): number;
  forkRtp(request: RtpRequest): Promise<Refusable<object>>;
  attachSideband(request: SidebandRequest): Promise<Refusable<object>>;
  endTap(session: string): object | undefined;
  status(): RouterStatus;
  echoes(): EngineEcho[];
  /** Resolves once the main process has all records and counts so far. */
  flush(): Promise<void>;
  close(): Promise<void>;
}

export interface MainCalls {
  report(batch: Batch | undefined, metrics: MetricsDelta, spans: Spans | undefined): void;
  claim(shadow: string, maxSessions: number): Promise<boolean>;
  release(shadow: string): void;
}
