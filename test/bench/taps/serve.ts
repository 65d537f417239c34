// `understudy serve` with one worker, for the tap benchmarks.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "../../../harness/admin/client.ts";
import { scratchFolder } from "../../support/stored.ts";

export const TOKEN = "a-token-for-the-benchmark";
export const round = (value, digits = 1) => Number(value.toFixed(digits));

/** `prefix` goes before the command, as `taskset` does. */
export async function serve(routes, prefix: string[] = [], more = {}) {
  const { folder, remove } = scratchFolder();
  const config = join(folder, "config.json");
  const local = { listen: "127.0.0.1:0", admin: { listen: "127.0.0.1:0" }, workers: 1, logLevel: "warn" };
  writeFileSync(
    config,
    JSON.stringify({ ...local, ...more, routes: routes.map((route) => ({ protocol: "openai-live", ...route })) }),
  );
  const [program, ...args] = [...prefix, process.execPath, "dist/harness/cli.js", "serve", "-c", config];
  const child = spawn(program!, args, { stdio: ["ignore", "pipe", "inherit"] });
  process.once("exit", () => child.kill());
  const [banner] = await Promise.race([once(child.stdout, "data"), once(child, "exit")]);
  const url = /Callers: (\S+)/.exec(banner)?.[1];
  if (!url) throw new Error("understudy serve did not start.");
  const admin = await connect({ config });
  return {
    url,
    admin,
    pid: child.pid!,
    /** The rows, without their header. */
    async sql(sql) {
      const { text } = await admin.post<any>("/api/sql", { sql, format: "csv" });
      return text
        .replaceAll('"', "")
        .trim()
        .split("\n")
        .slice(1)
        .map((line) => line.split(","));
    },
    async stop() {
      child.kill();
      await once(child, "exit");
      remove();
    },
  };
}
