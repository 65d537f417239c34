// What the pipeline says of itself to Prometheus: Node's usual process metrics, and the state that it holds.
import { collectDefaultMetrics, Gauge, Registry } from "prom-client";

export interface Gauges {
  sessions(): number;
  unsaved(): number;
}

export function pipelineMetrics({ sessions, unsaved }: Gauges): Registry {
  const register = new Registry();
  collectDefaultMetrics({ register });
  const add = (name: string, help: string, read: () => number): void => {
    const gauge: Gauge = new Gauge({ name, help, registers: [], collect: () => gauge.set(read()) });
    register.registerMetric(gauge);
  };
  add("pipeline_sessions_open", "Calls that hold a seat on an engine.", sessions);
  add("pipeline_unsaved_states", "States of calls that wait to be saved.", unsaved);
  return register;
}
