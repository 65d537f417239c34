// Where the `remote` engine finds its model.
import { z } from "zod";
import { protocolSettings } from "../../media/dialects/registry.ts";

export const remoteSettings = z.strictObject({
  url: z.url({ protocol: /^wss?$/ }).describe("The model's whole WebSocket URL, with its path and query."),
  protocol: protocolSettings.default("openai-live").describe("The dialect that the model speaks."),
  model: z.string().optional().describe("For dialects that name the model in the session."),
  voice: z.string().optional().describe("The voice to ask for."),
  headers: z.record(z.string(), z.string()).default({}).describe("Sent on connecting, such as `authorization`."),
});
export type RemoteSettings = z.output<typeof remoteSettings>;
