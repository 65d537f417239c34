// Compares what engines run with what they ran when they were blessed.
import { createHash } from "node:crypto";
import { describeDifference, differences, valueAt, withoutIgnored, type Difference, type Fields } from "./fields.ts";

/** By engine. */
export type Pool = Record<string, Fields>;

export interface Drift extends Difference {
  /** `launch` is the config in force, and `file` its file where that differs. `engine` comes from the config URL. */
  source: "launch" | "file" | "engine" | "echo";
  engines: string[];
}

const SOURCE_NAMES = { launch: "Launch config", file: "Config file", engine: "Engine config", echo: "Echoed setting" };
const MOST_NAMED = 10;

/** What most engines have in each field. With `partial`, an engine that lacks the field has no say. */
function usualOf(pool: Pool, partial: boolean): Fields {
  const engines = Object.values(pool);
  const names = new Set(engines.flatMap((fields) => Object.keys(fields)));
  const entries = [...names].flatMap((field) => {
    const votes = new Map<string | undefined, number>();
    for (const value of engines.map((fields) => valueAt(fields, field))) {
      if (value !== undefined || !partial) votes.set(value, (votes.get(value) ?? 0) + 1);
    }
    const [winner] = [...votes].reduce((best, next) => (next[1] > best[1] ? next : best));
    return winner === undefined ? [] : [[field, winner]];
  });
  return Object.fromEntries(entries);
}

/**
 * An engine is held to its own record, and a new one to what most engines had. An echo lacks whatever its caller set,
 * so there a field that only one side has is no drift.
 */
export function poolDrift(source: "engine" | "echo", good: Pool, found: Pool, ignore: string[]): Drift[] {
  const partial = source === "echo";
  const usual = usualOf(good, partial);
  const drifts = new Map<string, Drift>();
  for (const engine of Object.keys(found).toSorted()) {
    const own = Object.hasOwn(good, engine) ? { ...(partial && usual), ...good[engine] } : usual;
    for (const difference of differences(withoutIgnored(own, ignore), withoutIgnored(found[engine]!, ignore))) {
      if (partial && (difference.good === undefined || difference.found === undefined)) continue;
      const key = JSON.stringify(difference);
      if (!drifts.has(key)) drifts.set(key, { source, ...difference, engines: [] });
      drifts.get(key)!.engines.push(engine);
    }
  }
  return [...drifts.values()];
}

/** Where the engines of one pool differ from most of it. */
export function disagreements(source: "engine" | "echo", pool: Pool, ignore: string[]): Drift[] {
  const usual = usualOf(pool, source === "echo");
  return poolDrift(source, { "": usual }, pool, ignore);
}

/** By engine, and equal where their configs are. Of echoes, only the fields that every engine has count. */
export function configHashes(source: "engine" | "echo", pool: Pool, ignore: string[]): Record<string, string> {
  const all = Object.values(pool);
  const counts = (field: string): boolean => source === "engine" || all.every((it) => Object.hasOwn(it, field));
  const fields = [...new Set(all.flatMap((it) => Object.keys(withoutIgnored(it, ignore))))].filter(counts).toSorted();
  const hashOf = (own: Fields): string => {
    const text = JSON.stringify(fields.flatMap((field) => (Object.hasOwn(own, field) ? [field, own[field]] : [])));
    return createHash("sha256").update(text).digest("hex").slice(0, 8);
  };
  return fields.length === 0 ? {} : Object.fromEntries(Object.entries(pool).map(([name, own]) => [name, hashOf(own)]));
}

export function describeEngines(engines: string[]): string {
  const more = engines.length > MOST_NAMED ? ` and ${engines.length - MOST_NAMED} more` : "";
  return engines.slice(0, MOST_NAMED).join(", ") + more;
}

export function describeDrift(drift: Drift): string {
  const where = drift.engines.length > 0 ? ` on ${describeEngines(drift.engines)}` : "";
  return `${SOURCE_NAMES[drift.source]}${where}: ${describeDifference(drift)}.`;
}
