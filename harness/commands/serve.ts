// `understudy serve`
import { once } from "node:events";
import type { Command } from "commander";
import { InputError } from "../../media/errors.ts";
import { configOption } from "../admin/client.ts";
import { interruption } from "../interrupt.ts";

export function define(command: Command): void {
  configOption(command)
    .description("run the router, the store, launch control and the admin API")
    .addHelpText(
      "after",
      "\nSIGHUP reloads the config. SIGTERM drains: shadows end, and calls may finish. SIGINT ends the calls.\n\nExample:\n  understudy serve -c staging.yaml",
    )
    .action(async ({ config: file }: { config: string }) => {
      const { formatAddress } = await import("../../media/units.ts");
      const { loadConfig } = await import("../config/load.ts");
      const config = loadConfig(file);
      const { serve } = await import("../serve.ts");

      // Signals are heeded from here on, so that one sent during start-up still ends things in order.
      const stopped = once(interruption(["SIGINT"]), "abort");
      const terminated = new Promise((resolve) => process.on("SIGTERM", resolve));
      const starting = serve(config);
      process.on("SIGHUP", () => {
        starting.then(({ reload }) => reload({ actor: "SIGHUP" })).catch(ignoreReported);
      });
      const serving = await starting;
      console.log(`Callers: ${config.tls ? "wss" : "ws"}://${formatAddress(serving.address)}`);
      console.log(`Admin:   ${serving.admin.url}`);
      console.log("Console: at the same address; `understudy console` prints a link that signs you in");
      console.log(`Data:    ${config.data}`);
      await Promise.race([stopped, terminated.then(serving.drain)]);
      await serving.close();
      // A request to a collector that never answers would keep the process alive.
      process.exit();
    });
}

/** A refused reload is already in the log, the audit log and `status`. */
function ignoreReported(error: unknown): void {
  if (!(error instanceof InputError)) throw error;
}
