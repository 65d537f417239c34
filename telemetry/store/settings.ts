// The `store` section of the config.
import { z } from "zod";
import { duration } from "../../media/units.ts";

/** The name of the embedded database, and by default of the database and the user on a server. */
export const DATABASE = "understudy";

const keptFor = duration.refine((ms) => ms > 0, "expected a duration above 0, such as 7d");

function isBare(url: string): boolean {
  const { username, password, search } = URL.parse(url) ?? {};
  return !(username || password || search);
}

const serverSettings = z
  .strictObject({
    url: z
      .url({ protocol: /^https?$/, error: "expected the server's HTTP address, such as http://127.0.0.1:8123" })
      .refine(isBare, "expected no user, password or query here. Use `username`, `password` and `database`")
      .describe("The HTTP interface of a server, or of a load balancer in front of replicas."),
    username: z.string().min(1).default(DATABASE).describe("An account with rights on `database` alone."),
    password: z.string().default("").describe("Best read from the environment."),
    database: z
      .string()
      .regex(/^[A-Za-z_]\w{0,63}$/, "expected up to 64 letters, digits or underscores, and no digit first")
      .default(DATABASE)
      .describe("Created if it is missing."),
    cluster: z
      .string()
      .regex(/^[\w.-]+$/, "expected the name of a cluster in system.clusters")
      .optional()
      .describe("A cluster of one shard. Each of its replicas gets every table."),
    caFile: z.string().min(1).optional().describe("The certificate authority of an https:// server, in PEM."),
  })
  .refine(({ url, caFile }) => caFile === undefined || /^https:/i.test(url), {
    path: ["caFile"],
    error: "a certificate authority needs an https:// url",
  });

export const storeSettings = z
  .strictObject({
    retention: keptFor.prefault("30d").describe("How long turns, legs, sessions, events and evidence are kept."),
    frameRetention: keptFor
      .prefault("7d")
      .describe("How long frames are kept, and never longer than `retention`. They take nearly all of the space."),
    server: serverSettings.optional().describe("A ClickHouse server for the records. Without one they stay local."),
  })
  .prefault({});

export type StoreSettings = z.output<typeof storeSettings>;
export type Retention = Omit<StoreSettings, "server">;
export type ServerSettings = z.output<typeof serverSettings>;
