// `understudy demo`
import type { Command } from "commander";
import type { DemoFlags } from "../demo.ts";
import { EXIT } from "../exit-codes.ts";
import { interruption } from "../interrupt.ts";

export function define(command: Command): void {
  command
    .description("run the whole product on loopback, launch a simulated candidate, and print the comparison")
    .option("--duration <time>", "end after this long; by default it stays up, with its console, until Ctrl-C")
    .option("--audio <file...>", "WAV files for the callers to speak instead of synthesised sentences")
    .addHelpText("after", "\nExample:\n  understudy demo --duration 20s --audio question.wav")
    .action(async (flags: DemoFlags) => {
      const signal = interruption();
      const { runDemo } = await import("../demo.ts");
      const fault = await runDemo(flags, signal);
      if (fault) console.error(`understudy: ${fault}`);
      process.exitCode = fault ? EXIT.failed : EXIT.good;
    });
}
