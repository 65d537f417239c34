// `understudy console`
import type { Command } from "commander";
import { adminOptions, connect, type AdminOptions } from "../admin/client.ts";

export function define(command: Command): void {
  adminOptions(command)
    .description("print the link that opens the web console; it holds the admin token, so keep it to yourself")
    .addHelpText("after", '\nExample:\n  xdg-open "$(understudy console)"')
    .action(async (options: AdminOptions) => {
      const admin = await connect(options);
      await admin.get("/api/status");
      console.log(admin.consoleLink);
    });
}
