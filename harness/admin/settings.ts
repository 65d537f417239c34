// The admin API's settings.
import { z } from "zod";
import { address } from "../../media/units.ts";

export const adminSettings = z.strictObject({
  listen: address.prefault("127.0.0.1:9464").describe("Where the admin API and /metrics listen."),
  hosts: z
    .array(z.string().toLowerCase())
    .optional()
    .describe("Host names it answers to, besides localhost and IP addresses. Default: none on loopback, else any."),
});
export type AdminSettings = z.output<typeof adminSettings>;
