// All use of NATS: one connection that keeps trying, JSON messages between routers, and one bucket of JSON values.
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { checkServerIdentity, type PeerCertificate } from "node:tls";
import { jetstream } from "@nats-io/jetstream";
import { Kvm, type KV } from "@nats-io/kv";
import { connect, credsAuthenticator, type NatsConnection, type NodeConnectionOptions } from "@nats-io/transport-node";
import type { z } from "zod";
import { InputError, messageOf } from "../../media/errors.ts";
import type { Logger } from "../../telemetry/log.ts";
import type { FleetSettings } from "./settings.ts";

/** Longer than a router waits for its own workers or disk, so that it can still answer that they are stuck. */
export const ANSWER_WAIT_MS = 1500;
const RETRY_MS = 250;
const PING_MS = 1000;
/** JetStream's codes for a write that expected another revision. */
const WRONG_REVISION = [10_071, 10_164];

export interface Stored<Value> {
  value: Value;
  revision: number;
}

function optionsOf({ servers, user, password, token, credentialsFile, tls }: FleetSettings): NodeConnectionOptions {
  for (const path of [credentialsFile, ...Object.values(tls ?? {})]) {
    try {
      if (path) readFileSync(path);
    } catch (cause) {
      throw new InputError("fleet_file", `a file under \`fleet\` cannot be read: ${messageOf(cause)}.`, { cause });
    }
  }
  // By itself, the client checks the certificate of a server that is given by IP address against "localhost".
  const hosts = servers.map((url) => new URL(url).hostname.replace(/^\[|]$/g, ""));
  const checkIdentity = (_: string, certificate: PeerCertificate): Error | undefined => {
    const mismatches = hosts.map((host) => checkServerIdentity(host, certificate));
    return mismatches.includes(undefined) ? undefined : mismatches[0];
  };
  const secured = { ...tls, checkServerIdentity: checkIdentity };
  return {
    servers,
    user,
    pass: password,
    token,
    // Files are read at each connection, so renewed ones need no restart.
    authenticator: credentialsFile ? credsAuthenticator(() => readFileSync(credentialsFile)) : undefined,
    tls: tls || servers.some((url) => url.startsWith("tls:")) ? secured : undefined,
    // A cluster tells of other servers, which the config does not name.
    ignoreClusterUpdates: true,
    noEcho: true,
    maxReconnectAttempts: -1,
    reconnectTimeWait: RETRY_MS,
    reconnectJitterTLS: RETRY_MS,
    timeout: 2 * ANSWER_WAIT_MS,
    pingInterval: PING_MS,
  };
}

/** While there is no connection, publishing does nothing and all else throws. */
export class Nats<Message, Answer> {
  /** Why there is no connection, while there is none. */
  problem: string | undefined = "not connected yet";
  readonly #settings: FleetSettings;
  readonly #options: NodeConnectionOptions;
  readonly #log: Logger;
  #connection: NatsConnection | undefined;
  #bucket: KV | undefined;
  #closed = false;

  constructor(settings: FleetSettings, log: Logger) {
    this.#settings = settings;
    this.#options = optionsOf(settings);
    this.#log = log;
  }

  /** Stays connected until `close`. What `receive` resolves to, if anything, is the answer. */
  async run(addresses: string[], receive: (message: Message) => Promise<Answer | undefined>): Promise<void> {
    while (!this.#closed) {
      try {
        const connection = (this.#connection = await connect(this.#options));
        if (this.#closed) return await connection.close();
        for (const address of addresses) this.#listen(connection, address, receive);
        this.#report(undefined);
        for await (const status of connection.status()) {
          if (status.type === "reconnect") this.#report(undefined);
          if (status.type === "disconnect") this.#report("the connection was lost");
          if (status.type === "error") this.#log.warn({ cause: status.error.message }, "NATS reported an error");
        }
        throw (await connection.closed()) ?? new Error("the connection was closed");
      } catch (error) {
        this.#report(messageOf(error));
      }
      await sleep(RETRY_MS, undefined, { ref: false });
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.race([this.problem ?? Promise.allSettled([this.#live().flush()]), sleep(RETRY_MS)]);
    await this.#connection?.close();
  }

  publish(to: string, message: Message): void {
    try {
      if (!this.problem) this.#live().publish(this.#subject(to), JSON.stringify(message));
    } catch (error) {
      this.#log.warn({ cause: messageOf(error) }, "a message to the fleet was not sent");
    }
  }

  async ask(to: string, message: Message, timeout: number = ANSWER_WAIT_MS): Promise<Answer> {
    return (await this.#live().request(this.#subject(to), JSON.stringify(message), { timeout })).json();
  }

  async *askAll(to: string, message: Message): AsyncGenerator<Answer> {
    const options = { strategy: "timer", maxWait: ANSWER_WAIT_MS } as const;
    for await (const answer of await this.#live().requestMany(this.#subject(to), JSON.stringify(message), options)) {
      yield answer.json<Answer>();
    }
  }

  async read<Value>(key: string, schema: z.ZodType<Value>): Promise<Stored<Value | undefined>> {
    const entry = await this.#withBucket((bucket) => bucket.get(key));
    return {
      value: entry?.operation === "PUT" ? schema.parse(entry.json()) : undefined,
      revision: entry?.revision ?? 0,
    };
  }

  /** Replaces that revision, where 0 is none. Resolves to the new revision, or to nothing if another write came first. */
  write(key: string, value: unknown, previousSeq: number): Promise<number | undefined> {
    return this.#withBucket((bucket) =>
      bucket.put(key, JSON.stringify(value), { previousSeq, timeout: ANSWER_WAIT_MS }).catch((error) => {
        if (WRONG_REVISION.includes(error.code)) return undefined;
        throw error;
      }),
    );
  }

  /** After a failure the bucket is looked for again, and made again if NATS has lost it. */
  async #withBucket<Result>(use: (bucket: KV) => Promise<Result>): Promise<Result> {
    const { name, replicas } = this.#settings;
    try {
      const buckets = new Kvm(jetstream(this.#live(), { timeout: ANSWER_WAIT_MS }));
      // A direct read may come from a replica that is behind.
      this.#bucket ??= await buckets.create(`understudy-${name}`, { replicas, allow_direct: false });
      return await use(this.#bucket);
    } catch (error) {
      this.#bucket = undefined;
      throw error;
    }
  }

  #listen(connection: NatsConnection, address: string, receive: Parameters<typeof this.run>[1]): void {
    connection.subscribe(this.#subject(address), {
      callback: (refusal, message) => {
        const answering = async (): Promise<void> => {
          if (refusal) throw refusal;
          const answer = await receive(message.json());
          if (answer) message.respond(JSON.stringify(answer));
        };
        answering().catch((error) => this.#log.warn({ cause: messageOf(error) }, "a message from the fleet was lost"));
      },
    });
  }

  #live(): NatsConnection {
    if (this.problem) throw new Error(this.problem);
    return this.#connection!;
  }

  #subject(address: string): string {
    return `understudy.${this.#settings.name}.${address}`;
  }

  #report(problem: string | undefined): void {
    if (problem === this.problem) return;
    this.problem = problem;
    if (this.#closed) return;
    if (problem) this.#log.warn({ cause: problem }, "NATS cannot be reached; calls go on");
    else this.#log.info("connected to NATS");
  }
}

export type Bucket = Pick<Nats<unknown, unknown>, "read" | "write">;
