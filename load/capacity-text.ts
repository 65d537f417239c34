// A capacity search in words: a line for each trial, and the curve.
import type { Capacity, Point } from "./capacity.ts";
import { percentText } from "./thresholds.ts";

const BAR_WIDTH = 30;

export function describePoint({ sessions, confirming, state, missed }: Point): string {
  const why = missed.map(({ text }) => text).join(" ");
  return `${String(sessions).padStart(6)} sessions${confirming ? ", confirming" : ""}: ${state}. ${why}`.trimEnd();
}

/** The bars show whichever of frame and reply time grew by the greater factor. */
export function formatCurve({ curve, stage }: Capacity): string {
  const growth = (key: "frameP95Ms" | "responseP95Ms"): number => {
    const values = curve.flatMap((point) => point[key] ?? []);
    return values.length > 0 ? Math.max(...values) / values[0]! : 0;
  };
  const drawn = growth("frameP95Ms") > growth("responseP95Ms") ? "frameP95Ms" : "responseP95Ms";
  const longestMs = Math.max(...curve.map((point) => point[drawn] ?? 0), 1);
  const line = (cells: string[], bar: string): string => `${cells.map((cell) => cell.padStart(11)).join("")}  ${bar}`;
  const ms = (valueMs: number | undefined): string => (valueMs === undefined ? "-" : `${valueMs.toFixed(0)} ms`);
  const rows = curve.map((point) => {
    const { sessions, state, confirming, onTimePercent, frameP95Ms, responseP95Ms } = point;
    const onTime = onTimePercent === undefined ? "-" : percentText(onTimePercent);
    const result = confirming && state === "pass" ? "confirmed" : state;
    const bar = "█".repeat(Math.ceil((BAR_WIDTH * (point[drawn] ?? 0)) / longestMs));
    return line([String(sessions), result, onTime, ms(frameP95Ms), ms(responseP95Ms)], bar);
  });
  const title = drawn === "frameP95Ms" ? "frame p95" : "reply p95";
  const head = line(["sessions", "result", "on time", "frame p95", "reply p95"], title);
  return [head, ...rows, ...(stage ? ["", `First to saturate: ${stage.name} (${stage.text}).`] : [])].join("\n");
}
