// The `fleet` section of the config.
import { z } from "zod";
import { duration } from "../../media/units.ts";

const file = z.string().min(1).optional();

const server = z
  .url({ protocol: /^(nats|tls)$/, hostname: /./, error: "expected a URL such as nats://nats-0.nats:4222" })
  .refine((url) => !url.includes("@"), "leave credentials out of the URL. Use `user` and `password`, or `token`");

export const fleetSettings = z
  .strictObject({
    servers: z.array(server).min(1, "expected at least one NATS server").describe("Every NATS server to try."),
    callKey: z
      .string()
      .trim()
      .min(32, "expected at least 32 characters, as from `openssl rand -hex 32`")
      .describe("Keys the hashes of call ids and of blessed secrets. The same on every router."),
    name: z
      .string()
      .regex(/^[\w-]{1,32}$/, "expected up to 32 letters, digits, dashes or underscores")
      .default("default")
      .describe("Keeps fleets that share NATS apart."),
    router: z.string().min(1).max(100).optional().describe("This router's name. By default, its host and port."),
    replicas: z.int().min(1).max(5).default(3).describe("How many NATS servers keep the state. Read when it is made."),
    lease: duration
      .refine((ms) => ms >= 1000 && ms <= 60_000, "expected 1s to 1m")
      .prefault("15s")
      .describe("How long a router that is cut off goes on shadowing."),
    user: z.string().min(1).optional().describe("A NATS user, with `password`."),
    password: z.string().min(1).optional(),
    token: z.string().min(1).optional().describe("A NATS token."),
    credentialsFile: file.describe("A NATS .creds file."),
    tls: z
      .strictObject({
        caFile: file.describe("Authorities to trust, in place of the system's."),
        certFile: file.describe("A client certificate, with `keyFile`."),
        keyFile: file,
      })
      .refine(({ certFile, keyFile }) => !certFile === !keyFile, "give both `certFile` and `keyFile`, or neither")
      .optional()
      .describe("Insists on TLS, as a tls:// server does."),
  })
  .refine(({ user, password }) => !user === !password, "give both `user` and `password`, or neither")
  .refine(
    ({ user, token, credentialsFile }) => [user, token, credentialsFile].filter(Boolean).length <= 1,
    "give only one of `user`, `token` and `credentialsFile`",
  );

export type FleetSettings = z.output<typeof fleetSettings>;
