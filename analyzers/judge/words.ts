// The judge's findings in plain words.
import { BAND_MS } from "../../telemetry/records.ts";
import type { Gate } from "./gates.ts";
import type { Stretch, Trial } from "./trial.ts";
import type { Effect, SliceLabel } from "./verdict.ts";

export const percentText = (share: number): string =>
  `${Number((share * 100).toFixed(Math.abs(share) < 0.1 ? 2 : 1))}%`;

export const sessionsText = (count: number): string => `${count} ${count === 1 ? "session" : "sessions"}`;

/** To two digits, since it is a forecast. */
export const roughly = (count: number): number => Number(count.toPrecision(2));

export function placeText({ region, source, engine, band }: SliceLabel): string {
  if (engine !== undefined) return `On engine ${engine}`;
  if (region !== undefined) return `In region ${region}`;
  if (source !== undefined) return `From source ${source}`;
  if (band === undefined) return "Overall";
  const minutes = BAND_MS / 60_000;
  return `From ${band * minutes} to ${(band + 1) * minutes} minutes into a session`;
}

export const stretchText = (trial: Trial, stretch: Stretch): string =>
  `${stretch === trial.whole ? "" : "the latest "}${sessionsText(stretch.tally.count)}`;

export function effectText(place: string, gate: Gate, { estimate, interval }: Effect, sessions: string): string {
  const [low, high] = interval.map(percentText);
  return (
    `${place}, the share of ${gate.counts} is ${percentText(estimate)} ` +
    `(interval ${low} to ${high}, ${sessions}); it must be under ${percentText(gate.margin)}.`
  );
}

export const lagText = (lagMs: number): string =>
  `Where both legs replied, the candidate was ${Math.round(Math.abs(lagMs))} ms ${lagMs < 0 ? "faster" : "slower"} on average.`;

export function outlookText(outside: boolean, moreSessions: number | undefined): string {
  if (moreSessions === undefined)
    return "That is too close to the margin to say how many more sessions would settle it.";
  return `About ${moreSessions} more like these would show it to be ${outside ? "outside" : "within"} the margin.`;
}
