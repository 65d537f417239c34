// `understudy init`
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { Command } from "commander";
import { InputError, messageOf } from "../../media/errors.ts";
import { configOption } from "../admin/client.ts";

export function define(command: Command): void {
  configOption(command)
    .description("write a commented config to start from")
    .addHelpText("after", "\nExample:\n  understudy init -c staging.yaml")
    .action(async ({ config }: { config: string }) => {
      const { TEMPLATE } = await import("../config/template.ts");
      const { parse } = await import("yaml");
      const text = config.endsWith(".json") ? `${JSON.stringify(parse(TEMPLATE), undefined, 2)}\n` : TEMPLATE;
      try {
        mkdirSync(dirname(config), { recursive: true });
        writeFileSync(config, text, { flag: "wx" });
      } catch (cause) {
        const why = (cause as NodeJS.ErrnoException).code === "EEXIST" ? "it already exists" : messageOf(cause);
        throw new InputError("init_failed", `cannot write ${config}: ${why}. Name another file with -c.`, { cause });
      }
      console.log(`Wrote ${config}. Set the URLs of your backends in it, then run: understudy serve -c ${config}`);
    });
}
