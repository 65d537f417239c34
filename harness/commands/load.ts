// `understudy load`. Each file in load/ defines the subcommand of its name.
import { readdirSync } from "node:fs";
import type { Command } from "commander";

const folder = new URL("load/", import.meta.url);
const names = readdirSync(folder).flatMap((file) => /^(.+)\.js$/.exec(file)?.[1] ?? []);
const modules: { define(command: Command): void }[] = await Promise.all(
  names.map((name) => import(new URL(`${name}.js`, folder).href)),
);

export function define(command: Command): void {
  command
    .description("call a voice backend or the router with simulated callers")
    .addHelpText(
      "after",
      "\nExample:\n  understudy load run smoke --url ws://127.0.0.1:8080 --protocol openai-realtime",
    );
  names.forEach((name, index) => modules[index]!.define(command.command(name)));
}
