// The admin API's settings.
import { z } from "zod";
import { address } from "../../media/units.ts";

export const adminSettings = z.strictObject({
  listen: address.prefault("127.0.0.1:9464").describe("Where the admin API and /metrics listen."),
  hosts: z
    .array(z.string().toLowerCase())
    .optional()
    .describe("Host names it answers to, besides localhost and IP addresses. Default: none on loopback, else any."),
  tokens: z
    .record(
      z.string(),
      z.strictObject({
        secret: z.string().trim().min(16, "expected at least 16 characters, as from `openssl rand -hex 32`"),
        role: z.enum(["viewer", "operator"]).default("viewer").describe("A viewer may read, and change nothing."),
      }),
    )
    .default({})
    .describe("Further tokens, by the name that the audit log gives their holders."),
});
export type AdminSettings = z.output<typeof adminSettings>;
