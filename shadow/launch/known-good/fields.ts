// A config as a flat list of fields, in which key order and format are gone and secrets have become keyed hashes.
import { createHmac } from "node:crypto";
import { isObject } from "../../../media/json.ts";
import { isGenerated, isPrivateEntry, isPrivateName, isPrivateText, nameOfEntry } from "./privacy.ts";

/** By path, such as `audio.formats[0].rate`. A value is JSON text, or `HIDDEN` and a hash. */
export type Fields = Record<string, string>;

/** A side that lacks the field has no value. */
export interface Difference {
  field: string;
  good?: string;
  found?: string;
}

const HIDDEN = "hidden:";

function pathTo(parent: string, key: string): string {
  if (!/^[\p{L}\d_$-]+$/u.test(key) || key === "__proto__") return `${parent}[${JSON.stringify(key)}]`;
  return parent ? `${parent}.${key}` : key;
}

export function fieldsIn(config: unknown, hashKey: string): Fields {
  const fields: Fields = {};
  const hash = (text: string): string =>
    createHmac("sha256", hashKey).update(`config ${text}`).digest("hex").slice(0, 32);
  const walk = (value: unknown, path: string, name: string, secret: boolean): void => {
    if (Array.isArray(value) && value.length > 0) {
      return value.forEach((item, index) => {
        // As in the arguments ["--api-key", "..."].
        const flag = /^-[\w-]+$/.exec(String(value[index - 1]))?.[0];
        walk(item, `${path}[${index}]`, flag ?? name, secret || isPrivateName(flag ?? ""));
      });
    }
    if (isObject(value) && (path === "" || Object.keys(value).length > 0)) {
      for (const [key, item] of Object.entries(value)) {
        // As in a table of API keys and their owners.
        const shown = secret && isGenerated(key) ? `hidden-${hash(key).slice(0, 8)}` : key;
        walk(item, pathTo(path, shown), nameOfEntry(value, key), secret || isPrivateEntry(value, key));
      }
      return;
    }
    if (value === undefined) return;
    const text = typeof value === "number" || typeof value === "bigint" ? String(value) : JSON.stringify(value);
    const telling = typeof value !== "object" && typeof value !== "boolean";
    const hide = telling && (secret || (typeof value === "string" && isPrivateText(value, name)));
    fields[path || "."] = hide ? HIDDEN + hash(text) : text;
  };
  walk(config, "", "", false);
  return fields;
}

export function valueAt(fields: Fields, field: string): string | undefined {
  return Object.hasOwn(fields, field) ? fields[field] : undefined;
}

/** A pattern covers its field and all below it. `*` stands for any run of characters. */
export function withoutIgnored(fields: Fields, patterns: string[]): Fields {
  const literal = (text: string): string => text.replace(/[^\w]/g, "\\$&");
  const tests = patterns.map((pattern) => new RegExp(`^${pattern.split("*").map(literal).join(".*")}($|[.[])`));
  return Object.fromEntries(Object.entries(fields).filter(([field]) => !tests.some((test) => test.test(field))));
}

/** In the order of their names. No hash leaves here, and a secret's counterpart is hidden with it. */
export function differences(good: Fields, found: Fields): Difference[] {
  const names = [...new Set([...Object.keys(good), ...Object.keys(found)])];
  return names
    .filter((field) => valueAt(good, field) !== valueAt(found, field))
    .toSorted(new Intl.Collator("en", { numeric: true }).compare)
    .map((field) => {
      const values = [valueAt(good, field), valueAt(found, field)];
      const hide = values.some((value) => value?.startsWith(HIDDEN));
      const [before, after] = values.map((value) => (hide && value !== undefined ? "(hidden)" : value));
      return { field, good: before, found: after };
    });
}

export function describeDifference({ field, good, found }: Difference): string {
  if (good === undefined) return `${field} was added: ${found}`;
  if (found === undefined) return `${field} is missing; it was ${good}`;
  return good === found ? `${field} has changed ${good}` : `${field} is ${found}; it was ${good}`;
}
