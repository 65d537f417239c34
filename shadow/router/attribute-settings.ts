// The config that says where a session's region, source and other attributes come from.
import { validateHeaderName } from "node:http";
import { isIP } from "node:net";
import { z } from "zod";

export function succeeds(check: () => void): boolean {
  try {
    check();
    return true;
  } catch {
    return false;
  }
}

export const headerName = z
  .string()
  .refine((name) => succeeds(() => validateHeaderName(name)), "expected an HTTP header name, such as x-client-region")
  .toLowerCase();

export const cidr = z.string().refine((text) => {
  const [, ip = "", bits] = /^(.+)\/(\d{1,3})$/.exec(text) ?? [];
  return isIP(ip) > 0 && Number(bits) <= (isIP(ip) === 4 ? 32 : 128);
}, "expected a CIDR range, such as 10.0.0.0/8");

const source = z
  .strictObject({
    header: headerName.describe("A request header."),
    query: z.string().describe("A query parameter."),
    cookie: z.string().describe("A cookie."),
    path: z.int().min(1).describe("A segment of the path, counting from 1."),
    start: z.string().describe("A field of the caller's first message, such as session.metadata.region."),
    cidr: z.record(z.string(), z.array(cidr)).describe("Each value with the caller addresses that get it."),
    maxmind: z
      .strictObject({ databaseFile: z.string(), field: z.string().default("country.iso_code") })
      .describe("A field of the caller's record in a MaxMind database."),
  })
  .partial()
  .refine(
    (given) => Object.keys(given).length === 1,
    "expected exactly one of header, query, cookie, path, start, cidr and maxmind; list several to try them in turn",
  );

export type AttributeSource = z.output<typeof source>;

export function oneOrMore<Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> {
  return z.union([item, z.array(item)]).transform((given) => [given].flat() as z.output<Item>[]);
}

const ruleValue = z.union([z.string(), z.number(), z.boolean()]).transform((value) => String(value).toLowerCase());
export const rules = z.record(z.string(), oneOrMore(ruleValue)).default({});
export type Rules = Record<"include" | "exclude", z.output<typeof rules>>;

const sources = oneOrMore(source);

export const attributeSettings = z
  .object({
    region: sources.default([{ header: "x-client-region" }]).describe("Where the caller is."),
    source: sources.default([{ header: "x-client-source" }]).describe("The kind of client."),
    callId: sources.default([{ header: "x-call-id" }]).describe("The application's own id for the call."),
    samplingKey: sources
      .default([{ header: "x-user-id" }, { header: "x-call-id" }])
      .describe("Sessions with the same key are sampled together. One without a key is sampled at random."),
  })
  .catchall(sources)
  .describe("Where each attribute comes from. Add your own, such as consent, to use in include and exclude.");

export type AttributeSettings = z.output<typeof attributeSettings>;
