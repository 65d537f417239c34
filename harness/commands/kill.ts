// `understudy kill`. It imports no schema and no router, so that it starts quickly.
import type { Command } from "commander";
import type { Outcome } from "../../shadow/launch/ports.ts";
import { formatSelector, parseSelector } from "../../shadow/launch/selector-text.ts";
import { SELECTOR_KEYS } from "../../shadow/policy.ts";
import { connect } from "../admin/client.ts";
import { changeOptions, printOutcome, type ChangeOptions } from "../admin/print.ts";

export function define(command: Command): void {
  changeOptions(command)
    .description("stop shadowing at once, everywhere or in part; calls go on untouched")
    .argument("<selector...>", `all, or KEY=VALUE pairs that must all match: ${SELECTOR_KEYS.join(", ")}`)
    .addHelpText(
      "after",
      '\nExamples:\n  understudy kill all\n  understudy kill shadow=next region=eu-west --reason "INC-42"',
    )
    .action(async (words: string[], options: ChangeOptions) => {
      const selector = parseSelector(words);
      const admin = await connect(options);
      const outcome = await admin.post<Outcome>("/api/kill", { selector, reason: options.reason });
      const legs = `${outcome.legsEnded} shadow ${outcome.legsEnded === 1 ? "leg" : "legs"}`;
      printOutcome(outcome, options, [`Killed ${formatSelector(selector)}: ended ${legs}.`]);
    });
}
