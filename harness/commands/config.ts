// `understudy config check|bless|diff`
import type { Command } from "commander";
import { adminOptions } from "../admin/client.ts";
import { changeOptions } from "../admin/print.ts";

export function define(command: Command): void {
  command
    .description("validate a config, record what was tested, and find drift from it")
    .addHelpText("after", "\nExample:\n  understudy config bless && understudy config check");

  adminOptions(command.command("check"))
    .description("validate the config, then name what has drifted since `bless` and check the regional plan")
    .argument("[shadow]", "one shadow, rather than all")
    .option("--json", "print JSON")
    .addHelpText(
      "after",
      "\nExit codes: 0 good, 1 drift or a plan that does not fit, 2 invalid, 3 a config URL cannot be read.",
    )
    .addHelpText("after", "\nExample:\n  understudy config check -c staging.yaml")
    .action(async (shadow, options) => (await import("../config-check.ts")).printCheck(shadow, options));

  changeOptions(command.command("bless"))
    .description("record the launch config, and what each engine of the candidate runs, as known to be good")
    .argument("[shadow]", "one shadow, rather than all")
    .addHelpText("after", '\nExample:\n  understudy config bless next --reason "passed the soak test"')
    .action(async (shadow, options) => (await import("../config-check.ts")).printBlessing(shadow, options));

  command
    .command("diff")
    .description("compare any two YAML or JSON files by meaning, without printing secrets")
    .argument("<good>", "the file that is known to be good")
    .argument("<deployed>", "the file to compare with it")
    .option("--ignore <field...>", "fields that may differ; * stands for anything")
    .option("--json", "print JSON")
    .addHelpText("after", "\nExit codes: 0 the same, 1 different, 2 unreadable.")
    .addHelpText("after", "\nExample:\n  understudy config diff tested.yaml deployed.json --ignore metadata.uid")
    .action(async (good, deployed, options) => (await import("../config-diff.ts")).printDiff(good, deployed, options));
}
