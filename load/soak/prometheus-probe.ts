// Reads the gauges that tell of memory, handles and backlogs from a Prometheus endpoint, each summed over its labels.
import { messageOf } from "../../media/errors.ts";
import type { Probe } from "./probe.ts";

const TIMEOUT_MS = 5000;
const MAX_GAUGES = 64;
const WATCHED =
  /resident_memory|heap_size_used|heap_inuse|external_memory|memory_used|open_fds|goroutines|threads|queue|backlog|pending|unsaved|spool|sessions|connections/;
/** Times, limits, and what counts up by its nature. */
const NO_LEVEL = /(_total|_count|_sum|_bucket|_created|_seconds|_max|_limit|_info|_peak)$/;
const SAMPLE = /^([a-zA-Z_:][\w:]*)(?:\{.*\})?[ \t]+(\S+)/gm;

export function gaugesIn(text: string, asked: string[]): Record<string, number> {
  const types = new Map(Array.from(text.matchAll(/^# TYPE (\S+) (\w+)/gm), ([, name, type]) => [name, type]));
  const gauges = new Map<string, number>();
  for (const [, name = "", value] of text.matchAll(SAMPLE)) {
    const isLevel = ["gauge", "untyped", "unknown", undefined].includes(types.get(name)) && !NO_LEVEL.test(name);
    const usual = isLevel && WATCHED.test(name) && (gauges.has(name) || gauges.size < MAX_GAUGES);
    if (!Number.isFinite(Number(value)) || !(usual || asked.includes(name))) continue;
    gauges.set(name, (gauges.get(name) ?? 0) + Number(value));
  }
  return Object.fromEntries(gauges);
}

/** `asked` names further gauges to watch. */
export function prometheusProbe(url: URL, asked: string[]): Probe {
  return {
    name: url.host + url.pathname.replace(/\/metrics$/, ""),
    async read() {
      const options = { signal: AbortSignal.timeout(TIMEOUT_MS), redirect: "error" } as const;
      const response = await fetch(url, options).catch((error: Error) => {
        throw new Error(messageOf(error.cause ?? error), { cause: error });
      });
      const gauges = gaugesIn(await response.text(), asked);
      if (!response.ok) throw new Error(`it answered with HTTP status ${response.status}`);
      if (Object.keys(gauges).length > 0) return gauges;
      throw new Error("it has no gauge of memory, handles or a backlog. Check the path, or name one with --gauge");
    },
  };
}
