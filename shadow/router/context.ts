// What the sessions of one worker share.
import { readFileSync } from "node:fs";
import type { LookupFunction } from "node:net";
import { createSecureContext, type SecureContext } from "node:tls";
import type { Clock } from "../../media/clock.ts";
import { InputError, messageOf } from "../../media/errors.ts";
import type { Logger } from "../../telemetry/log.ts";
import type { MeterSettings } from "../../telemetry/meters/settings.ts";
import type { Collector } from "../../telemetry/metrics/collector.ts";
import type { RecordSink } from "../../telemetry/records.ts";
import type { Recorder } from "../recorder/recorder.ts";
import type { Tracing } from "../../telemetry/traces/tracing.ts";
import { rangesOf, type Ranges } from "./address-ranges.ts";
import type { Admission } from "./admission.ts";
import { AttributeReader } from "./attributes.ts";
import type { Echoes } from "./echoes.ts";
import type { LabelValues } from "./label-values.ts";
import type { LargeDecoder } from "./large-decoder.ts";
import type { LoopWatch } from "./loop-watch.ts";
import type { LoopTurns } from "./read-budget.ts";
import type { RouterSettings } from "./settings.ts";

/** Places under a shadow's `maxSessions`, which holds over all workers. */
export interface Places {
  /** Never rejects: no answer is a no. */
  claim(shadow: string, maxSessions: number): Promise<boolean>;
  release(shadow: string): void;
}

/** Lasts as long as the worker. */
export interface Services {
  clock: Clock;
  log: Logger;
  sink: RecordSink;
  metrics: Collector;
  places: Places;
  /** Absent unless traces are exported. */
  tracing?: Tracing;
  admission: Admission;
  recorder: Recorder;
  echoes: Echoes;
  loop: LoopWatch;
  turns: LoopTurns;
  decoder: LargeDecoder;
  shadowLookup: LookupFunction;
  labels: Record<"region" | "source" | "engine", LabelValues>;
}

/** What a shadow leg needs, so that one can run outside a router. */
export interface LegServices extends Pick<Services, "clock" | "log" | "loop" | "turns" | "decoder"> {
  labels: Pick<Services["labels"], "engine">;
}

export interface RouterConfig {
  settings: RouterSettings;
  meters: MeterSettings;
  configHash: string;
  /** The key under which call ids are hashed. */
  callKey: string;
  /** The data folder. Without one, nothing is recorded. */
  data?: string;
}

/** A config with its files read. A session keeps the one under which it began. */
export interface LoadedConfig extends RouterConfig {
  attributes: AttributeReader;
  trustedProxies: Ranges;
  /** By `caFile`. Building a context takes milliseconds, so connections share them. */
  trust: Map<string | undefined, SecureContext>;
  certificate: { cert: Buffer; key: Buffer } | undefined;
}

function reading<Result>(key: string, read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    throw new InputError("bad_file", `Cannot use the file named by ${key}: ${messageOf(error)}`);
  }
}

export function readConfigFiles(config: RouterConfig): LoadedConfig {
  const { attributes, routes, tls } = config.settings;
  const caFiles = new Set(
    routes.flatMap((route) =>
      [route.primary ?? route.tap?.sideband, ...route.shadows].map((backend) => backend?.caFile),
    ),
  );
  const trustIn = (file: string | undefined): SecureContext => createSecureContext({ ca: file && readFileSync(file) });
  const readCertificate = (): LoadedConfig["certificate"] => {
    const pair = tls && { cert: readFileSync(tls.certFile), key: readFileSync(tls.keyFile) };
    createSecureContext(pair);
    return pair;
  };
  return {
    ...config,
    trustedProxies: rangesOf(config.settings.trustedProxies),
    attributes: reading("maxmind.databaseFile", () => new AttributeReader(attributes)),
    trust: reading("caFile", () => new Map([...caFiles].map((file) => [file, trustIn(file)]))),
    certificate: reading("tls.certFile or tls.keyFile", readCertificate),
  };
}
