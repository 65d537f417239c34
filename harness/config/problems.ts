// Turns the schema's complaints into words that name the fix.
import type { z } from "zod";
import { jsonSchemaOf, schemasAt } from "./json-schema.ts";
import type { Path, Problem } from "./source.ts";

const KINDS: Record<string, string> = {
  array: "a list",
  boolean: "true or false",
  int: "a whole number",
  integer: "a whole number",
  number: "a number",
  object: "keys and values",
  record: "keys and values",
  string: "text",
};

const NO_FORM_FITS = "has none of the forms that it may take";

/** For `parse`: words for the commonest complaints, used where a field has none of its own. */
export const wording: z.core.$ZodErrorMap = (issue) => {
  if (issue.code === "invalid_union") return issue.errors.length > 0 ? NO_FORM_FITS : undefined;
  if (issue.code !== "invalid_type") return undefined;
  const expected = `expected ${KINDS[issue.expected] ?? issue.expected}`;
  if (issue.input === null) return `${expected}, but it is empty. Give it a value, or remove it`;
  if (issue.expected === "array") return `${expected}. Start each entry with "- ", or write [a, b]`;
  return issue.expected === "string" && typeof issue.input !== "object" ? `${expected}. Put it in quotes` : expected;
};

function valueAt(root: unknown, path: Path): unknown {
  return path.reduce((node, key) => (node as Record<PropertyKey, unknown> | null | undefined)?.[key], root);
}

export function problemsOf(issues: readonly z.core.$ZodIssue[], schema: z.ZodType, input: unknown): Problem[] {
  const published = jsonSchemaOf(schema);

  function explain(issue: z.core.$ZodIssue, above: Path): Problem[] {
    const path = [...above, ...issue.path];
    if (issue.code === "unrecognized_keys") {
      const known = schemasAt(published, path).flatMap((node) => Object.keys(node.properties ?? {}));
      return issue.keys.map((key) => ({ path: [...path, key], text: `unknown key. ${suggest(key, known, "keys")}` }));
    }
    const value = valueAt(input, path);
    if (value === undefined && issue.code !== "custom") {
      const description = schemasAt(published, path)[0]?.description;
      return [{ path, text: `missing. Add it${description ? `: ${description}` : ""}` }];
    }
    if (issue.code === "invalid_value") {
      return [{ path, text: `not allowed. ${suggest(String(value), issue.values.map(String), "values")}` }];
    }
    if (issue.code === "invalid_key") return issue.issues.map(({ message }) => ({ path, text: message }));
    if (issue.code === "invalid_union" && issue.message === NO_FORM_FITS) {
      const fitting = issue.errors.find((form) => form.every((it) => it.code !== "invalid_type" || it.path.length > 0));
      if (fitting) return fitting.flatMap((inner) => explain(inner, path));
      const kinds = schemasAt(published, path).flatMap(({ type }) => [type ?? []].flat().map((it) => KINDS[it] ?? it));
      return [{ path, text: `expected ${[...new Set(kinds)].join(", or ")}` }];
    }
    return [{ path, text: issue.message }];
  }

  return issues.flatMap((issue) => explain(issue, []));
}

/** Names the nearest of `known` if `given` looks like a slip for it, and otherwise lists them all. */
export function suggest(given: string, known: readonly string[], noun: string): string {
  const fold = (word: string): string => word.toLowerCase().replace(/[-_\s]/g, "");
  const distance = (word: string): number => editDistance(fold(given).slice(0, 64), fold(word));
  const [nearest] = known.toSorted((a, b) => distance(a) - distance(b));
  if (nearest === undefined) return `There are no ${noun} here.`;
  if (distance(nearest) <= (nearest.length > 3 ? 2 : 1)) return `Did you mean "${nearest}"?`;
  return `The ${noun} here are ${[...new Set(known)].join(", ")}.`;
}

function editDistance(from: string, to: string): number {
  let above = Array.from({ length: to.length + 1 }, (_, index) => index);
  for (let i = 0; i < from.length; i++) {
    const row = [i + 1];
    for (let j = 0; j < to.length; j++) {
      row.push(Math.min(above[j + 1]! + 1, row[j]! + 1, above[j]! + (from[i] === to[j] ? 0 : 1)));
    }
    above = row;
  }
  return above.at(-1)!;
}
