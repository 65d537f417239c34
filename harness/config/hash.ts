// The label that ties records to the config that they were measured under. It covers meaning alone: not key order,
// comments, format, or a default written out. Secrets are left out, so it cannot be used to test a guess at one.
import { createHash } from "node:crypto";
import { isObject } from "../../media/json.ts";
import type { Path } from "./source.ts";
import { mapLeaves } from "./tree.ts";

const SECRET_KEY =
  /(headers|subprotocols|webhook|authorization|password|secret|token|salt|(api|access|call)[-_]?key)$/i;
const SECRET_PARAMETER = /auth|code|credential|jwt|key|pass|secret|sig|token/i;

/** Whether the value at `path` may be a credential. */
function isSecret(path: Path): boolean {
  return path.some((key) => SECRET_KEY.test(String(key)));
}

export function configHash(settings: unknown): string {
  const redacted = mapLeaves(settings, (value, path) => (isSecret(path) ? null : withoutCredentials(value)));
  const sortKeys = (_: string, value: unknown): unknown =>
    isObject(value) ? Object.fromEntries(Object.entries(value).toSorted(([a], [b]) => (a < b ? -1 : 1))) : value;
  return createHash("sha256").update(JSON.stringify(redacted, sortKeys)).digest("hex").slice(0, 12);
}

/** A URL may hold a credential in its user part or its query. */
function withoutCredentials(value: unknown): unknown {
  const url = typeof value === "string" && value.includes("://") ? URL.parse(value) : null;
  if (!url) return value;
  return [
    url.protocol,
    url.host,
    url.pathname,
    ...[...url.searchParams].filter(([name]) => !SECRET_PARAMETER.test(name)),
  ];
}
