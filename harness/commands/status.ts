// `understudy status`
import type { Command } from "commander";
import { adminOptions, connect, type AdminOptions } from "../admin/client.ts";
import type { Status } from "../admin/status.ts";

export function define(command: Command): void {
  adminOptions(command)
    .description("show whether callers are harmed, then shares, sessions, kills and verdicts")
    .option("--json", "print JSON")
    .addHelpText("after", "\nExample:\n  UNDERSTUDY_TOKEN=... understudy status --admin http://127.0.0.1:9464")
    .action(async (options: AdminOptions & { json?: boolean }) => {
      const status = await (await connect(options)).get<Status>("/api/status");
      const { formatStatus } = await import("../status-text.ts");
      console.log(options.json ? JSON.stringify(status) : formatStatus(status));
    });
}
