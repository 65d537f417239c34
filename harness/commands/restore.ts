// `understudy restore`
import type { Command } from "commander";
import type { Controller } from "../../shadow/launch/controller.ts";
import { parseSelector } from "../../shadow/launch/selector-text.ts";
import { connect } from "../admin/client.ts";
import { changeOptions, printOutcome, type ChangeOptions } from "../admin/print.ts";

type Restored = Awaited<ReturnType<Controller["restore"]>>;

export function define(command: Command): void {
  changeOptions(command)
    .description("lift a kill; it never resumes a launch")
    .argument("<selector...>", "the pairs that were killed, or all to lift every kill")
    .addHelpText("after", "\nExample:\n  understudy restore shadow=next region=eu-west")
    .action(async (words: string[], options: ChangeOptions) => {
      const selector = parseSelector(words);
      const admin = await connect(options);
      const outcome = await admin.post<Restored>("/api/restore", { selector, reason: options.reason });
      const { lifted, inForce } = outcome;
      printOutcome(outcome, options, [
        lifted.length > 0 ? `Restored ${lifted.join("; ")}.` : "Nothing was killed.",
        ...(inForce.length > 0 ? [`Still in force: ${inForce.join("; ")}.`] : []),
      ]);
    });
}
