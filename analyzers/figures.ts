// Figures as reports, sentences and plots write them.
import type { Measure } from "./survey/measures.ts";

export const plural = (count: number, noun: string): string =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function percent(share: number): string {
  return share > 0 && share < 0.0001 ? "<0.01%" : `${Number((100 * share).toFixed(2))}%`;
}

/** For a column whose heading names the unit. */
export function milliseconds(ms: number): string {
  const size = Math.abs(ms);
  if (size >= 10_000) return `${Math.round(ms / 1000)}s`;
  return size === 0 ? "0" : ms.toFixed(size < 1 ? 2 : size < 100 ? 1 : 0);
}

const rounded = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });

/** With its unit. */
export function measureText(measure: Measure, value: number): string {
  if (measure === "late") return percent(value);
  return `${Math.abs(value) < 10 ? rounded.format(value) : Math.round(value).toLocaleString("en")} ms`;
}

export function ageText(seconds: number): string {
  return seconds < 100 ? `${rounded.format(seconds)} s` : `${Math.round(seconds / 60)} min`;
}

export const named = (label: string | undefined): string => label || "(none)";

/** Labels and tool names come from outside, and must not steer a terminal or break a line. */
export const printable = (text: string): string => text.replace(/[\p{Cc}\p{Cf}]/gu, "?");

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);
