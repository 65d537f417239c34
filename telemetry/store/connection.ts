// One connection to embedded ClickHouse. Only the store's own process may load this.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Session } from "chdb";
import { InputError, messageOf } from "../../media/errors.ts";
import type { QueryParams } from "./query.ts";
import { DATABASE } from "./schema.ts";

/** An insert wakes the pool that merges, so none needs to look for work by itself ten times a second. */
function idleSleep(pool: string): string {
  const key = `background_${pool}_pool_thread_sleep_seconds_if_nothing_to_do`;
  return `<${key}>60</${key}>`;
}

/**
 * Nothing is reported to anyone, idle threads stay asleep and caches stay small. The one account has no grant on
 * tables that stand for files, URLs or other servers.
 */
const ENGINE_CONFIG = `<clickhouse>
  <send_crash_reports><enabled>false</enabled></send_crash_reports>
  <memory_worker_period_ms>5000</memory_worker_period_ms>
  <global_profiler_real_time_period_ns>0</global_profiler_real_time_period_ns>
  <global_profiler_cpu_time_period_ns>0</global_profiler_cpu_time_period_ns>
  ${["processing", "move_processing", "streaming_processing"].map(idleSleep).join("\n  ")}
  <mark_cache_size>67108864</mark_cache_size>
  <primary_index_cache_size>67108864</primary_index_cache_size>
  <profiles><default/></profiles>
  <quotas><default/></quotas>
  <users><default>
    <password/><profile>default</profile><quota>default</quota><networks><ip>::/0</ip></networks>
    <grants>
      <query>GRANT SHOW, SELECT, INSERT, ALTER, CREATE, DROP, OPTIMIZE ON ${DATABASE}.*</query>
      <query>GRANT SELECT ON system.*</query>
    </grants>
  </default></users>
</clickhouse>
`;

/** Left alone when it is right, so that a store on a full disk still opens. */
function writeConfig(folder: string): string {
  const path = join(folder, "engine.xml");
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  if (!existsSync(path) || readFileSync(path, "utf8") !== ENGINE_CONFIG) writeFileSync(path, ENGINE_CONFIG);
  return path;
}

/** An error from ClickHouse, such as `TIMEOUT_EXCEEDED`, without its wrapping. */
export class EngineError extends Error {
  readonly kind: string | undefined;

  constructor(cause: unknown) {
    const text = messageOf(cause);
    super(text.replace(/^Query failed: |Code: \d+\. DB::Exception: | \(version [^)]*\)/g, "").trim());
    this.kind = [...text.matchAll(/\(([A-Z_]{4,})\)/g)].at(-1)?.[1];
  }
}

export class Connection {
  readonly #session: Session;

  constructor(folder: string) {
    const config = writeConfig(folder);
    const connectionArgs = [`--config-file=${config}`, `--users_config=${config}`];
    try {
      this.#session = new Session(join(folder, "clickhouse"), { connectionArgs });
    } catch (cause) {
      throw new InputError("store_not_opened", `the store in ${folder} could not be opened`, { cause });
    }
  }

  async run(sql: string, format = "TabSeparatedRaw", params?: QueryParams): Promise<string> {
    try {
      const running = params
        ? this.#session.queryBindAsync(sql, params, { format })
        : this.#session.queryAsync(sql, { format });
      return (await running).text();
    } catch (error) {
      // chdb keeps what a failed query had already written, and would put it before the next result.
      await this.#session.queryAsync("SELECT 1");
      throw new EngineError(error);
    }
  }

  async set(settings: Record<string, number | string>): Promise<void> {
    const pairs = Object.entries(settings).map(([name, value]) => `${name} = ${literal(String(value))}`);
    await this.run(`SET ${pairs.join(", ")}`);
  }

  close(): void {
    this.#session.close();
  }
}

/** For the few places where ClickHouse takes no parameter. */
export function literal(text: string): string {
  return `'${text.replace(/[\\']/g, "\\$&")}'`;
}
