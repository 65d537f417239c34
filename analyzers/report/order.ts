// The order of a report's rows: what a caller notices first, then its causes.
import { PRIMARY } from "../../telemetry/records.ts";
import type { ByKey, Row } from "./report.ts";

const METRICS = `response yield late frame network queue inference encode unattributed distance uplink router
  setup setup.connect setup.tls setup.upgrade setup.signalling setup.ice setup.dtls setup.sctp setup.ready setup.catchup
  teardown delegation handoff compaction caller_signalling caller_ice caller_dtls caller_sctp caller_first_audio
  caller_jitter caller_round_trip backend_first_audio backend_jitter backend_round_trip`.split(/\s+/);

/** Numeric, so that e2 comes before e10 and age bands fall in order. */
const { compare } = new Intl.Collator("en", { numeric: true });

/** A part that is not listed, such as `handoff.warmup`, goes with its whole. */
function rank(metric: string): number {
  return METRICS.indexOf(METRICS.includes(metric) ? metric : metric.split(".")[0]!);
}

export function compareLegs(a: string, b: string): number {
  return Number(b === PRIMARY) - Number(a === PRIMARY) || compare(a, b);
}

export function compareRows(by: ByKey[], a: Row, b: Row): number {
  const metrics = rank(a.metric) - rank(b.metric) || compare(a.metric, b.metric);
  return by.reduce((order, key) => order || compare(a[key]!, b[key]!), metrics) || compareLegs(a.leg, b.leg);
}
