// Reads a session's region, source, sampling key and other attributes from the places that the config names.
import { readFileSync } from "node:fs";
import { Reader } from "maxmind";
import { isObject, type JsonObject } from "../../media/json.ts";
import { rangesOf } from "./address-ranges.ts";
import type { AttributeSettings, AttributeSource } from "./attribute-settings.ts";
import { cookieOf, type CallerRequest } from "./request.ts";

/** One that the session lacks is absent. These are as the caller gave them, and are never stored. */
export type Attributes = Partial<Record<string, string>>;

type Read = (request: CallerRequest, start: JsonObject | undefined) => unknown;

function fieldAt(value: unknown, path: string): unknown {
  return path.split(".").reduce((parent, key) => (isObject(parent) ? parent[key] : undefined), value);
}

/** The most specific range wins. */
function cidrReader(table: Record<string, string[]>): Read {
  const byPrefix = new Map<string, { value: string; bits: number; cidrs: string[] }>();
  for (const [value, cidrs] of Object.entries(table)) {
    for (const cidr of cidrs) {
      const bits = Number(cidr.split("/")[1]);
      const group = byPrefix.get(`${bits} ${value}`) ?? { value, bits, cidrs: [] };
      group.cidrs.push(cidr);
      byPrefix.set(`${bits} ${value}`, group);
    }
  }
  const groups = [...byPrefix.values()]
    .sort((a, b) => b.bits - a.bits)
    .map(({ value, cidrs }) => ({ value, holds: rangesOf(cidrs) }));
  return ({ address }) => address && groups.find(({ holds }) => holds(address))?.value;
}

function readerFor({ header, query, cookie, path, start, cidr, maxmind }: AttributeSource): Read {
  if (header !== undefined) return ({ headers }) => headers[header];
  if (query !== undefined) return (request) => request.query.getAll(query).join(",");
  if (cookie !== undefined) return (request) => cookieOf(request, cookie);
  if (path !== undefined) return (request) => request.path.split("/").filter(Boolean)[path - 1];
  if (start !== undefined) return (_request, message) => fieldAt(message, start);
  if (cidr !== undefined) return cidrReader(cidr);
  const database = new Reader(readFileSync(maxmind!.databaseFile));
  return ({ address }) => address && fieldAt(database.get(address), maxmind!.field);
}

function asText(value: unknown): string | undefined {
  return (["string", "number", "boolean"].includes(typeof value) && String(value).trim()) || undefined;
}

export class AttributeReader {
  /** Whether the attributes are complete only once the caller's first message has been seen. */
  readonly needsStart: boolean;
  readonly #readers: [name: string, reads: Read[]][];

  constructor(settings: AttributeSettings) {
    this.needsStart = Object.values(settings).some((sources) => sources.some(({ start }) => start !== undefined));
    this.#readers = Object.entries(settings).map(([name, sources]) => [name, sources.map(readerFor)]);
  }

  read(request: CallerRequest, start: JsonObject | undefined): Attributes {
    const first = (reads: Read[]): string | undefined =>
      reads.map((read) => asText(read(request, start))).find(Boolean);
    return Object.fromEntries(this.#readers.map(([name, reads]) => [name, first(reads)]));
  }
}
