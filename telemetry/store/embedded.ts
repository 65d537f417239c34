// Connections to embedded ClickHouse. Only the store's own process may load this.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Session } from "chdb";
import { InputError } from "../../media/errors.ts";
import { EngineError, literal, PLAIN_TEXT, type Connect, type Connection, type EngineSettings } from "./connection.ts";
import { DATABASE } from "./settings.ts";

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

function openSession(folder: string): Session {
  const config = writeConfig(folder);
  const connectionArgs = [`--config-file=${config}`, `--users_config=${config}`];
  try {
    return new Session(join(folder, "clickhouse"), { connectionArgs });
  } catch (cause) {
    throw new InputError("store_not_opened", `the store in ${folder} could not be opened`, { cause });
  }
}

export function embeddedIn(folder: string): Connect {
  return async (database, settings) => {
    const session = openSession(folder);
    // chdb takes binary rows only from a file. A crash may have left one.
    const scratch = join(folder, "rows");
    rmSync(scratch, { force: true });

    const run: Connection["run"] = async (sql, params, format = PLAIN_TEXT) => {
      try {
        const running = params ? session.queryBindAsync(sql, params, { format }) : session.queryAsync(sql, { format });
        return (await running).text();
      } catch (error) {
        // chdb keeps what a failed query had already written, and would put it before the next result.
        await session.queryAsync("SELECT 1");
        throw new EngineError(error);
      }
    };
    const set = (changes: EngineSettings): Promise<string> => {
      const pairs = Object.entries(changes).map(([name, value]) => `${name} = ${literal(String(value))}`);
      return run(`SET ${pairs.join(", ")}`);
    };

    if (database !== undefined) await run(`USE ${database}`);
    await set(settings);
    return {
      run,
      async insert({ target, format, chunks, token }) {
        try {
          await writeFile(scratch, chunks);
          await set({ insert_deduplication_token: token });
          await run(`INSERT INTO ${target} FROM INFILE ${literal(scratch)} FORMAT ${format}`);
        } finally {
          await rm(scratch, { force: true });
        }
      },
    };
  };
}
