// Reads, filters and merges JSON of unknown shape, without ever throwing.
import { isObject, type Json, type JsonObject } from "../json.ts";

type Value = Json | undefined;

export const asString = (value: Value): string | undefined => (typeof value === "string" ? value : undefined);
export const asBoolean = (value: Value): boolean | undefined => (typeof value === "boolean" ? value : undefined);
export const asNumber = (value: Value): number | undefined =>
  typeof value === "number" && Number.isFinite(value) ? value : undefined;

/** Anything else reads as the empty object, so that paths can be followed. */
export const fieldsOf = (value: Value): JsonObject => (isObject(value) ? value : {});
export const objectsIn = (value: Value): JsonObject[] => (Array.isArray(value) ? value.filter(isObject) : []);

/** A short name, such as an enum value or an error code. */
export const asToken = (value: Value): string | undefined =>
  typeof value === "string" && /^[\w./-]{1,64}$/.test(value) ? value : undefined;

/** The same object without its undefined fields. */
export function defined<T extends object>(object: T): T {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined)) as T;
}

/** Like `defined`, but absent when nothing is left. */
export function unlessEmpty(object: JsonObject): JsonObject | undefined {
  const kept = defined(object);
  return Object.keys(kept).length > 0 ? kept : undefined;
}

/** Returns what may pass of a value. */
export type Filter = (value: Value) => Value;

/** Keeps the listed fields of an object and nothing else. */
export function only(allowed: Record<string, Filter>): (value: Value) => JsonObject | undefined {
  const filters = Object.entries(allowed);
  return (value) =>
    isObject(value)
      ? unlessEmpty(Object.fromEntries(filters.map(([key, keep]) => [key, keep(value[key])])))
      : undefined;
}

export function orNull(filter: Filter): Filter {
  return (value) => (value === null ? null : filter(value));
}

export function listOf(filter: Filter): Filter {
  return (value) => (Array.isArray(value) ? value.map(filter).filter((item) => item !== undefined) : undefined);
}

/** `JSON.parse` accepts nesting that overflows the stack of `JSON.stringify` and `structuredClone`. */
export function isShallow(value: Value, levels = 64): boolean {
  if (typeof value !== "object" || value === null) return true;
  return levels > 0 && Object.values(value).every((inner) => isShallow(inner, levels - 1));
}

/** Merges objects at every depth. Anything else in `over` replaces, as does an object of another `type`. */
export function layOver(base: JsonObject, over: JsonObject = {}): JsonObject {
  const merged = new Map(Object.entries(defined(base)));
  for (const [key, value] of Object.entries(defined(over))) {
    const under = merged.get(key);
    const alike = isObject(under) && isObject(value) && (value.type ?? under.type) === (under.type ?? value.type);
    merged.set(key, alike ? layOver(under, value) : value);
  }
  return Object.fromEntries(merged);
}
