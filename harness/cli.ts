#!/usr/bin/env node
// The `understudy` command. Each file in commands/ defines the command of its name. Only the one asked for is
// loaded, which keeps `kill` quick.
import { readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { Command, CommanderError } from "commander";
import { InputError } from "../media/errors.ts";
import { EXIT } from "./exit-codes.ts";

const { description, version } = createRequire(import.meta.url)("../../package.json");
const program = new Command("understudy").description(description).version(version).exitOverride();

const folder = new URL("commands/", import.meta.url);
const names = readdirSync(folder).flatMap((file) => /^(.+)\.js$/.exec(file)?.[1] ?? []);
const asked = names.filter((name) => name === process.argv[2]);
for (const name of asked.length > 0 ? asked : names) {
  const { define }: { define: (command: Command) => void } = await import(new URL(`${name}.js`, folder).href);
  define(program.command(name));
}

// A reader that leaves early, as `head` does, is not an error.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
  process.exit();
});

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof InputError) console.error(`understudy: ${error.message}`);
  else if (!(error instanceof CommanderError)) throw error;
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? EXIT.good : EXIT.badInput;
}
