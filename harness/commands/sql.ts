// `understudy sql`: read-only SQL on the store.
import { Option, type Command } from "commander";
import { SQL_FORMATS, type SqlFormat } from "../../telemetry/store/query.ts";
import { adminOptions, type AdminOptions } from "../admin/client.ts";
import { askStore } from "../ask-store.ts";

export function define(command: Command): void {
  adminOptions(command)
    .description("run one read-only ClickHouse query on the store")
    .argument("<query>", "SQL over frames, turns, legs, sessions, events and evidence")
    .addOption(new Option("--format <name>", "how to print rows").choices(Object.keys(SQL_FORMATS)).default("table"))
    .addOption(new Option("--json", "print an array of rows; short for --format json").conflicts("format"))
    .addHelpText(
      "after",
      `
Examples:
  understudy sql "SELECT leg, engine, median(frame_ms) FROM frames WHERE NOT spoiled GROUP BY ALL"
  understudy sql "DESCRIBE turns"`,
    )
    .action(async (sql: string, options: AdminOptions & { format: SqlFormat; json?: boolean }) => {
      const format = options.json ? "json" : options.format;
      const { text } = await askStore(options, { path: "/api/sql", body: { sql, format } }, async (store) => ({
        text: await store.userQuery(sql, format),
      }));
      process.stdout.write(text === "" && format === "table" ? "No rows.\n" : text);
    });
}
