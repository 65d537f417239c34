// A collector that has seen a little of everything, and a way to read one sample from the exposition text.
import { Collector } from "../../telemetry/metrics/collector.ts";
import { FRAME_FLAGS, type LegLabels } from "../../telemetry/records.ts";
import { frameRun, scoped } from "./stored.ts";

export function everything(labels: Partial<LegLabels> = {}) {
  const collector = new Collector();
  const scope = scoped(1, labels);
  const stages = { network: 20, queue: 1, inference: 15, encode: 1, unattributed: 3 };
  const spoiled = { frame: 9000, late: 9000, flags: FRAME_FLAGS.spoiled };
  collector.frames(
    frameRun(scope, "out", [{ frame: 40, late: 0, ...stages }, { frame: 3000, late: 5 }, { frame: 5 }, spoiled]),
  );
  collector.frames(frameRun(scope, "in", [{ uplink: 2, router: 0.2 }]));
  collector.turn({ ...scope, turn: 0, speechMs: 1, outcome: "answered", responseMs: 450, yieldMs: 90 });
  collector.turn({ ...scope, turn: 1, speechMs: 1, outcome: "censored", responseMs: 10 });
  const times = { durationMs: 1, setupParts: {}, setupMs: 30, teardownMs: 2 };
  collector.leg({ ...scope, ...times, protocol: "raw", end: "closed", framesIn: 1, framesOut: 4 });
  collector.session({ ...scope, callHash: "", durationMs: 1, shadows: [] });
  for (const name of ["", "warmup"]) collector.event({ ...scope, kind: "handoff", name, count: 1, durationMs: 700 });
  collector.set("sessionsOpen", { route: "voice", leg: "primary" }, 3);
  collector.count("samplingDecisions", { route: "voice", leg: "next", reason: "sampled" });
  collector.count("sessionsUnlabelled", { route: "voice", label: "region" });
  collector.observe("loopLag", {}, 0.001);
  return structuredClone(collector.drain());
}

/** The values of the series whose line starts with `name` and holds every one of `parts`. */
export function samples(text: string, name: string, ...parts: string[]) {
  const named = text.split("\n").filter((line) => line.split(/[{ ]/)[0] === `understudy_${name}`);
  return named
    .filter((line) => parts.every((part) => line.includes(part)))
    .map((line) => Number(line.split(" ").at(-1)));
}
