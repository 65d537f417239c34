// `understudy talk`
import { Option, type Command } from "commander";
import { interruption } from "../interrupt.ts";
import type { TalkFlags } from "../talk.ts";

export function define(command: Command): void {
  const choice = (flags: string, help: string, ...names: string[]): Option =>
    new Option(flags, help).choices(names).default(names[0]);
  command
    .description("serve a page on which you talk to the reference pipeline through the router, and see both legs timed")
    .addOption(choice("--hear <protocol>", "the primary; the other is its shadow", "openai-realtime", "openai-live"))
    .addOption(choice("--engine <kind>", "`local` needs PocketSphinx; `simulated` needs nothing", "local", "simulated"))
    .addHelpText("after", "\nExample:\n  understudy talk --hear openai-live")
    .action(async (flags: TalkFlags) => {
      const signal = interruption();
      await (await import("../talk.ts")).runTalk(flags, signal);
    });
}
