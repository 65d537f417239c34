// The label that ties records to the config that they were measured under. It covers meaning alone: not key order,
// comments, format, or a default written out. Secrets are left out, so it cannot be used to test a guess at one.
import { createHash } from "node:crypto";
import { isObject } from "../../media/json.ts";
import type { Path } from "./source.ts";
import { mapLeaves } from "./tree.ts";

const SECRET_KEY = /(headers|subprotocols|webhook|authorization|password|secret|token|salt|(api|access)[-_]?key)$/i;

/** Whether the value at `path` may be a credential. */
export function isSecret(path: Path): boolean {
  return path.some((key) => SECRET_KEY.test(String(key)));
}

export function configHash(settings: unknown): string {
  const redacted = mapLeaves(settings, (value, path) => (isSecret(path) ? null : withoutCredentials(value)));
  const sortKeys = (_: string, value: unknown): unknown =>
    isObject(value) ? Object.fromEntries(Object.entries(value).toSorted(([a], [b]) => (a < b ? -1 : 1))) : value;
  return createHash("sha256").update(JSON.stringify(redacted, sortKeys)).digest("hex").slice(0, 12);
}

/** A URL may hold a key in its user part or anywhere in its query; `model` alone is known to be none. */
function withoutCredentials(value: unknown): unknown {
  const url = typeof value === "string" && value.includes("://") ? URL.parse(value) : null;
  return url ? [url.protocol, url.host, url.pathname, url.searchParams.get("model")] : value;
}
