// Brings a database to the present schema. Any number of routers may do so at once.
import { InputError } from "../../media/errors.ts";
import { literal, type Connect, type Connection, type EngineSettings } from "./connection.ts";
import { migrationsFor, type Layout } from "./schema.ts";

/**
 * On a cluster the database itself is replicated: it puts the statements of all routers in one order, and runs them on
 * every replica, also on one that is added later.
 */
export async function createDatabase(
  connect: Connect,
  settings: EngineSettings,
  { database, cluster }: { database: string; cluster?: string },
): Promise<void> {
  const connection = await connect(undefined, settings);
  // Creating on a cluster would wait for every replica, even if there were nothing to do.
  if (Number(await connection.run(`EXISTS DATABASE \`${database}\``))) return;
  const create = `CREATE DATABASE IF NOT EXISTS \`${database}\``;
  if (cluster === undefined) return void (await connection.run(create));

  const count = "SELECT uniqExact(shard_num) FROM system.clusters WHERE cluster = {cluster:String}";
  const shards = Number(await connection.run(count, { cluster }));
  if (shards !== 1) {
    const fault = shards === 0 ? `ClickHouse has no cluster ${cluster}` : `the cluster ${cluster} has ${shards} shards`;
    throw new InputError("bad_cluster", `${fault}. In \`store.server.cluster\`, name one with a single shard.`);
  }
  const engine = `Replicated('/clickhouse/databases/${database}', '{shard}', '{replica}')`;
  await connection.run(`${create} ON CLUSTER ${literal(cluster)} ENGINE = ${engine}`);
}

export async function migrate(writer: Connection, layout: Layout, migrations = migrationsFor(layout)): Promise<void> {
  const engine = layout.replicated ? "ReplicatedMergeTree" : "MergeTree";
  await writer.run(`CREATE TABLE IF NOT EXISTS schema_version (version UInt32) ENGINE = ${engine} ORDER BY version`);
  const found = Number(await writer.run("SELECT max(version) FROM schema_version"));
  if (found > migrations.length) {
    throw new InputError(
      "store_too_new",
      `the store has schema version ${found}, and this Understudy knows up to ${migrations.length}. ` +
        "Upgrade Understudy, or use another data folder or database.",
    );
  }
  for (let version = found + 1; version <= migrations.length; version++) {
    for (const statement of migrations[version - 1]!) await writer.run(statement);
    await writer.run(`INSERT INTO schema_version SELECT ${version}`);
  }
}
