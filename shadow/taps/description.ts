// What whoever starts a tap may say about the call.
import { isIP } from "node:net";
import { z } from "zod";
import type { AudioFormat } from "../../media/audio/format.ts";
import type { FunctionTool, ServerEvent } from "../../media/dialects/dialect.ts";
import { isShallow } from "../../media/dialects/fields.ts";
import { dialectOf } from "../../media/dialects/registry.ts";
import type { JsonObject } from "../../media/json.ts";
import { address } from "../../media/units.ts";
import type { RouteSettings } from "../router/settings.ts";

const MAX_ATTRIBUTES = 32;

const attributes = z
  .record(z.string().max(64), z.union([z.string().max(1024), z.number(), z.boolean()]).nullable())
  .refine((given) => Object.keys(given).length <= MAX_ATTRIBUTES, `expected at most ${MAX_ATTRIBUTES} attributes`)
  .transform((given) => {
    const texts = Object.entries(given).map(([name, value]) => [name, String(value ?? "").trim()]);
    return Object.fromEntries(texts.filter(([, text]) => text)) as Record<string, string>;
  })
  .default({})
  .describe("region, source, callId, samplingKey, and any that a shadow's include and exclude name");

const tool = z.strictObject({
  name: z.string().min(1),
  description: z.string().optional(),
  parameters: z
    .record(z.string(), z.unknown())
    .refine((given) => isShallow(given as JsonObject), "expected at most 64 levels")
    .optional(),
});

/** For a tap that carries audio alone. */
export const description = z.strictObject({
  attributes,
  instructions: z.string().optional(),
  tools: z.array(tool).optional(),
});

export type Description = z.output<typeof description>;

const stream = z.strictObject({
  from: address
    .refine(({ host }) => isIP(host) > 0, "expected an IP address, not a name")
    .describe("the IP:PORT that the stream is sent from. Port 0 stands for the first that sends"),
  opusPayloadType: z.int().min(96).max(127).optional(),
});

export const rtpRequest = description.extend({ route: z.string(), caller: stream, agent: stream });
export type RtpRequest = z.output<typeof rtpRequest>;

/** It goes into a path, under production's key, so it may not name another one. */
export const liveSessionId = z.string().regex(/^[\w-]{1,200}$/, "expected a Live session's id, such as live_abc123");

export const sidebandRequest = z.strictObject({ route: z.string(), sessionId: liveSessionId, attributes });
export type SidebandRequest = z.output<typeof sidebandRequest>;

/** What a primary that spoke the route's protocol would have echoed. The shadows' settings are made from it. */
export function echoOf(route: RouteSettings, { instructions, tools }: Description, format: AudioFormat): ServerEvent {
  const dialect = dialectOf(route.protocol);
  const settings = dialect.adopt({
    instructions,
    tools: tools as FunctionTool[],
    inputFormat: format,
    outputFormat: format,
  });
  const { inputFormat = dialect.formats[0], outputFormat = dialect.outputFormat } = settings;
  return { kind: "updated", settings, inputFormat, outputFormat };
}
