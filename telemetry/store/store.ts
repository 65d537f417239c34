// The store as the main process sees it. Batches go to a spool on disk, and a child process, which is started again
// whenever it dies or hangs, moves them into ClickHouse and answers queries.
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { InputError, messageOf } from "../../media/errors.ts";
import type { Logger } from "../log.ts";
import { emptyBatch, type Batch } from "./batch.ts";
import { DatabaseProcess, unavailable } from "./database-process.ts";
import { Erasures, type Erasure } from "./erasures.ts";
import { Intake, type Drops } from "./intake.ts";
import { Lane } from "./lane.ts";
import { QUERY_LIMITS, type Query, type QueryParams, type SqlFormat } from "./query.ts";
import type { Retention, ServerSettings, StoreSettings } from "./settings.ts";

export interface StoreOptions {
  /** The data folder. The store keeps to `store/` inside it. */
  folder: string;
  /** Without a retention nothing expires. Without a server the tables are in the folder too. */
  settings?: StoreSettings | Pick<StoreSettings, "server">;
  log?: Logger;
  limits?: Partial<typeof LIMITS>;
}

export interface StoreHealth {
  /** `failing`: it runs, but its last write failed, as on a full disk. `down`: it will be started again. */
  state: "starting" | "ready" | "failing" | "down" | "closed";
  problem?: string;
  pid?: number;
  restarts: number;
  spoolBytes: number;
  /** Frames and other records lost since the store was opened. */
  dropped: Drops;
}

const LIMITS = {
  queueBytes: 32 * 2 ** 20,
  spoolBytes: 2 ** 30,
  /** Silence for this long means that the process hangs. */
  answerMs: (QUERY_LIMITS.seconds + 15) * 1000,
};
/** An insert costs much the same whatever its size, and a query need not wait for this: it inserts first. */
const INSERT_EVERY_MS = 30_000;
/** Other routers' queries do have to wait, and this router's disk may not outlast it. */
const SEND_EVERY_MS = 5000;
const EXPIRE_EVERY_MS = 3_600_000;
const RESTART_MS = { first: 250, longest: 10_000 };
const CLOSE_MS = 5000;
const MAX_WAITING_QUERIES = 64;

export class Store {
  /** Absent for the embedded store. */
  readonly server: ServerSettings | undefined;
  readonly #folder: string;
  readonly #log: Logger | undefined;
  readonly #retention: Retention | undefined;
  readonly #answerMs: number;
  readonly #intake: Intake;
  readonly #erasures: Erasures;
  /** One for each of the process's connections. */
  readonly #lanes = { writes: new Lane(), queries: new Lane(), userQueries: new Lane() };
  readonly #timers: NodeJS.Timeout[];
  #process: DatabaseProcess | undefined;
  #opened!: Promise<DatabaseProcess>;
  #state: "starting" | "ready" | "down" | "closed" = "starting";
  #problem: string | undefined;
  #restarts = 0;
  #restartMs = RESTART_MS.first;
  #restartTimer: NodeJS.Timeout | undefined;
  #waitingFlush: Promise<void> | undefined;
  #closing: Promise<void> | undefined;

  /** Returns at once and never throws: batches are taken from the start, and `health()` tells of any trouble. */
  static open(options: StoreOptions): Store {
    return new Store(options);
  }

  /** Opens an existing store for the length of `use`, as a command does when `serve` is not running. */
  static async read<Result>(
    folder: string,
    use: (store: Store) => Promise<Result>,
    server?: ServerSettings,
  ): Promise<Result> {
    if (!server && !existsSync(join(folder, "store"))) {
      throw new InputError(
        "no_data",
        `there is no data in ${folder} yet. Run \`understudy serve\` and send it some calls, or check the config's \`data\`.`,
      );
    }
    const store = new Store({ folder, settings: { server } });
    try {
      // Until the lock is ours, the spool may belong to a running router.
      if (!server) await store.#opened;
      return await use(store);
    } finally {
      await store.close();
    }
  }

  private constructor({ folder, settings = {}, log, limits }: StoreOptions) {
    const { answerMs, ...intakeLimits } = { ...LIMITS, ...limits };
    this.#folder = resolve(folder, "store");
    this.#log = log;
    this.#retention = "retention" in settings ? settings : undefined;
    this.server = settings.server;
    this.#answerMs = answerMs;
    this.#intake = new Intake(join(this.#folder, "spool"), intakeLimits, log);
    this.#erasures = new Erasures(this.#folder, this.#intake, () => this.#opened);
    this.#timers = [
      setInterval(() => void this.flush(), this.server ? SEND_EVERY_MS : INSERT_EVERY_MS),
      setInterval(() => void this.#expire(), EXPIRE_EVERY_MS),
    ];
    this.#start();
  }

  /** Never blocks or throws. What cannot be kept is counted. */
  write(batch: Batch): void {
    if (!this.#closing) this.#intake.write(this.#erasures.sift(batch));
  }

  /** Sees everything that was written before the call. */
  readonly query: Query = async <Row>(sql: string, params?: QueryParams) => {
    const text = await this.#ask(this.#lanes.queries, (database) => database.call("query", sql, params));
    return text.split("\n").flatMap((line): Row[] => (line === "" ? [] : [JSON.parse(line)]));
  };

  /** Runs one statement that only reads, within `QUERY_LIMITS`. */
  userQuery(sql: string, format: SqlFormat): Promise<string> {
    return this.#ask(this.#lanes.userQueries, (database) => database.call("userQuery", sql, format));
  }

  /** Moves what has been written into the tables. A failure leaves it in the spool, and shows in `health()`. */
  flush(): Promise<void> {
    return (this.#waitingFlush ??= this.#maintain(async (database) => {
      await this.#erasures.resume();
      await this.#intake.seal();
      for (let more = this.#intake.spoolBytes > 0; more;) {
        const ingested = await database.call("ingest");
        this.#intake.drop("refused", ingested.refused);
        await this.#intake.measure();
        more = ingested.more;
      }
    }));
  }

  /**
   * Erases the call that has one of these session ids or call hashes, and keeps out what is written of it later. What
   * cannot be done now is done when it can be.
   */
  forget(ids: string[]): Promise<Erasure> {
    return this.#lanes.writes.run(() => this.#erasures.begin(ids));
  }

  health(): StoreHealth {
    const problem = this.#problem ?? this.#intake.problem ?? this.#erasures.problem;
    return {
      state: this.#state === "ready" && problem !== undefined ? "failing" : this.#state,
      problem,
      pid: this.#state === "ready" ? this.#process?.pid : undefined,
      restarts: this.#restarts,
      spoolBytes: this.#intake.spoolBytes,
      dropped: this.#intake.dropped(),
    };
  }

  /** Waits a few seconds for the last insert. What is left stays in the spool for the next time. */
  close(): Promise<void> {
    return (this.#closing ??= this.#close());
  }

  async #close(): Promise<void> {
    for (const timer of [...this.#timers, this.#restartTimer]) clearTimeout(timer);
    this.#intake.write(emptyBatch());
    let deadline: NodeJS.Timeout | undefined;
    await Promise.race([
      Promise.all([this.flush(), this.#intake.idle()]),
      new Promise((expired) => (deadline = setTimeout(expired, CLOSE_MS))),
    ]);
    clearTimeout(deadline);
    this.#process?.stop(unavailable("it is closed"));
    await this.#process?.ended;
    this.#state = "closed";
  }

  #start(): void {
    this.#opened = this.#launch();
    void this.#supervise();
  }

  async #launch(): Promise<DatabaseProcess> {
    const database = (this.#process = new DatabaseProcess(this.#folder, this.#answerMs));
    await database.open(this.#folder, this.server);
    return database;
  }

  async #supervise(): Promise<void> {
    let cause: unknown;
    try {
      const database = await this.#opened;
      const openedMs = performance.now();
      this.#state = "ready";
      this.#problem = undefined;
      this.#log?.info({ storePid: database.pid }, "store ready");
      void this.flush();
      void this.#expire();
      cause = await database.ended;
      if (performance.now() - openedMs > RESTART_MS.longest) this.#restartMs = RESTART_MS.first;
    } catch (error) {
      cause = error;
    }
    if (this.#closing) return;
    this.#state = "down";
    this.#report(cause);
    this.#restartTimer = setTimeout(() => {
      this.#restarts++;
      this.#start();
    }, this.#restartMs);
    this.#restartMs = Math.min(2 * this.#restartMs, RESTART_MS.longest);
  }

  async #expire(): Promise<void> {
    const retention = this.#retention;
    // Routers that share tables cut at the same hour, so that only the first has anything to rewrite.
    const nowMs = Date.now() - (this.server ? Date.now() % EXPIRE_EVERY_MS : 0);
    if (retention) await this.#maintain((database) => database.call("expire", retention, nowMs));
  }

  /** Runs one write at a time, and never rejects. */
  #maintain(task: (database: DatabaseProcess) => Promise<void>): Promise<void> {
    return this.#lanes.writes.run(async () => {
      this.#waitingFlush = undefined;
      try {
        await task(await this.#opened);
        if (this.#state === "ready" && this.#intake.sealedBytes === 0) this.#problem = undefined;
      } catch (error) {
        this.#report(error);
      }
    });
  }

  async #ask(lane: Lane, request: (database: DatabaseProcess) => Promise<string>): Promise<string> {
    if (lane.length >= MAX_WAITING_QUERIES) throw unavailable("too many queries are waiting. Try again shortly.");
    // Queries asked together share one insert.
    const flushed = this.flush();
    return lane.run(async () => {
      await flushed;
      return request(await this.#opened);
    });
  }

  #report(error: unknown): void {
    const problem = messageOf(error);
    if (problem !== this.#problem) this.#log?.error({ problem }, "store failed; records wait in the spool");
    this.#problem = problem;
  }
}
