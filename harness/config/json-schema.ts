// A schema as JSON Schema: what editors are given, and the easiest form in which to ask what belongs at a path.
import { z } from "zod";
import type { Path } from "./source.ts";

type JsonSchema = z.core.JSONSchema.JSONSchema;

export function jsonSchemaOf(schema: z.ZodType): JsonSchema {
  return z.toJSONSchema(schema, { io: "input", unrepresentable: "any" });
}

/** Every form that the value at `path` may take. */
export function schemasAt(schema: unknown, path: Path): JsonSchema[] {
  if (typeof schema !== "object" || schema === null) return [];
  const node = schema as JsonSchema;
  const forms = [...(node.anyOf ?? []), ...(node.oneOf ?? []), ...(node.allOf ?? [])];
  const [key, ...rest] = path;
  const child = typeof key === "number" ? node.items : (node.properties?.[String(key)] ?? node.additionalProperties);
  return [...(key === undefined ? [node] : schemasAt(child, rest)), ...forms.flatMap((form) => schemasAt(form, path))];
}
