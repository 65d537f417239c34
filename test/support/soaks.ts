// A soak of the reference pipeline, which runs in a process of its own.
import { startBackend } from "../../harness/simulation/backend.ts";
import { loadSettings } from "../../load/settings.ts";
import { soakChecks } from "../../load/soak/findings.ts";
import { processProbe } from "../../load/soak/process-probe.ts";
import { prometheusProbe } from "../../load/soak/prometheus-probe.ts";
import { runSoak } from "../../load/soak/soak.ts";

export async function soakPipeline(pipeline, load, options = {}) {
  const backend = await startBackend({ engine: "simulated", ...pipeline });
  try {
    const settings = loadSettings.parse({ url: backend.url, protocol: "openai-live", ...load });
    const probes = [processProbe(backend.pid, "pipeline"), prometheusProbe(new URL("/metrics", backend.configUrl), [])];
    const { summary, soak } = await runSoak(settings, { probes, drainMs: 500, ...options });
    return { summary, soak, checks: soakChecks(summary, soak, settings.thresholds) };
  } finally {
    await backend.close();
  }
}
