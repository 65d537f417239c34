// `load soak`: makes the probes, runs the soak, and says what it found.
import { z } from "zod";
import { recordOf } from "../../load/run-record.ts";
import { soakChecks } from "../../load/soak/findings.ts";
import { ROUNDS } from "../../load/soak/phases.ts";
import { processProbe } from "../../load/soak/process-probe.ts";
import { prometheusProbe } from "../../load/soak/prometheus-probe.ts";
import { runSoak } from "../../load/soak/soak.ts";
import { formatSoak } from "../../load/soak/text.ts";
import { formatSummary } from "../../load/summary-text.ts";
import { worstOf } from "../../load/thresholds.ts";
import { duration } from "../../media/units.ts";
import { interruption } from "../interrupt.ts";
import { batching } from "./batching.ts";
import type { OutputFlags, ScenarioFlags } from "./options.ts";
import { RunOutput } from "./output.ts";
import { checkFlags, loadScenario, scenarioName } from "./scenario.ts";

const DEFAULTS = { sessions: 20, duration: "30m" };
const OWN = z.never("a soak's phases decide when callers hang up. Leave this out").optional();
const URL_HINT = "expected an http:// or https:// URL without a user name, such as http://127.0.0.1:9001/metrics";

const watching = z
  .object({
    pid: z.array(z.string().regex(/^[1-9]\d*$/, "expected a process id")).default([]),
    metrics: z
      .array(
        z
          .string()
          .regex(/^https?:\/\/[^@/]+(\/|$)/, URL_HINT)
          .refine(URL.canParse, URL_HINT),
      )
      .default([]),
    gauge: z.array(z.string()).default([]),
    drain: duration,
    turns: OWN,
    sessionLength: OWN,
  })
  .refine(({ gauge, metrics }) => gauge.length === 0 || metrics.length > 0, {
    path: ["gauge"],
    error: "it needs --metrics",
  });

export async function soak(scenario: string | undefined, flags: ScenarioFlags & OutputFlags): Promise<void> {
  const { pid, metrics, gauge, drain } = checkFlags(watching, flags);
  const settings = loadScenario(scenario, flags, DEFAULTS);
  const probes = [
    ...pid.map((each) => processProbe(Number(each))),
    ...metrics.map((url) => prometheusProbe(new URL(url), gauge)),
  ];
  const output = new RunOutput(flags, { kind: "soak", scenario: scenarioName(scenario) });
  // Times on a fast clock would mislead beside real ones.
  const records = settings.speed === 1 && output.write ? batching(output.write) : undefined;
  const { summary, soak: found } = await runSoak(settings, {
    probes,
    needed: gauge,
    drainMs: drain,
    runId: output.facts.id,
    sink: records?.sink,
    signal: interruption(),
    phaseBegins: (round, phase) => console.error(`round ${round + 1} of ${ROUNDS}: ${phase}`),
  }).finally(() => records?.close());
  const checks = soakChecks(summary, found, settings.thresholds);
  const record = { ...recordOf(output.facts, settings, summary, checks), verdict: worstOf(checks), soak: found };
  await output.finish(record, `${formatSummary(summary)}\n\n${formatSoak(summary, found)}`);
}
