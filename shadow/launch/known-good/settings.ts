// A shadow's `knownGood` settings: where its engines say what they run, and what each region can take.
import { z } from "zod";
import { duration } from "../../../media/units.ts";
import { oneOrMore } from "../../router/attribute-settings.ts";
import { shadowSettings } from "../../router/settings.ts";

const configUrl = z.string().refine((text) => {
  const url = URL.parse(text);
  return (url?.protocol === "http:" || url?.protocol === "https:") && !url.username && !url.password;
}, "expected an http:// or https:// URL without a user name; credentials go in headers");

const region = z.strictObject({
  capacity: z.int().min(0).describe("The most sessions from this region that the candidate can take at once."),
  sites: oneOrMore(z.string().min(1))
    .optional()
    .describe("The sites that are near it. By default, the one of its name."),
  peakSessions: z
    .int()
    .min(0)
    .optional()
    .describe("Its calls at once at the busiest time, if that is more than was seen."),
});

export const knownGoodSettings = z
  .strictObject({
    url: oneOrMore(configUrl)
      .default([])
      .describe("Where the engines report their config as JSON: one URL or several."),
    headers: shadowSettings.shape.headers,
    ignore: z.array(z.string().min(1)).default([]).describe("Fields that may differ, such as uptime or host.*."),
    every: duration
      .pipe(z.number().min(100, "expected 100ms to 1h").max(3_600_000, "expected 100ms to 1h"))
      .prefault("10s")
      .describe("How often `serve` looks for drift."),
    required: z.boolean().default(false).describe("Block launches until something has been blessed."),
    site: z
      .string()
      .min(1)
      .optional()
      .describe("Where a candidate with one `url` runs. By default, the router's site."),
    regions: z
      .record(z.string().toLowerCase(), region)
      .default({})
      .describe("The regional plan. `other` stands for the rest."),
  })
  .prefault({});

export type KnownGoodSettings = z.output<typeof knownGoodSettings>;
