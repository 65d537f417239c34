// `understudy kill`. It imports no schema and no router, so that it starts quickly.
import type { Command } from "commander";
import { InputError } from "../../media/errors.ts";
import type { Outcome } from "../../shadow/launch/ports.ts";
import { formatSelector, parseSelector } from "../../shadow/launch/selector-text.ts";
import { SELECTOR_KEYS, type Selector } from "../../shadow/policy.ts";
import { connect, ownName } from "../admin/client.ts";
import { changeOptions, printOutcome, type ChangeOptions } from "../admin/print.ts";
import { DataFolder } from "../data-folder.ts";
import { EXIT } from "../exit-codes.ts";

const NOT_TAKEN = ["not_running", "starting", "admin_silent", "admin_unreachable", "not_admin"];

export function define(command: Command): void {
  changeOptions(command)
    .description("stop shadowing at once, everywhere or in part; calls go on untouched")
    .argument("<selector...>", `all, or KEY=VALUE pairs that must all match: ${SELECTOR_KEYS.join(", ")}`)
    .addHelpText(
      "after",
      "\nExits with 3 if the kill is kept, but `serve` or a router of the fleet has not confirmed it.\n" +
        '\nExamples:\n  understudy kill all\n  understudy kill shadow=next region=eu-west --reason "INC-42"',
    )
    .action(async (words: string[], options: ChangeOptions) => {
      const selector = parseSelector(words);
      const outcome = await kill(selector, options).catch((error: unknown) => leave(selector, options, error));
      if (outcome.partial) process.exitCode = EXIT.undecided;
    });
}

async function kill(selector: Selector, options: ChangeOptions): Promise<Outcome> {
  const admin = await connect(options);
  const outcome = await admin.post<Outcome>("/api/kill", { selector, reason: options.reason });
  const legs = `${outcome.legsEnded} shadow ${outcome.legsEnded === 1 ? "leg" : "legs"}`;
  printOutcome(outcome, options, [`Killed ${formatSelector(selector)}: ended ${legs}.`]);
  return outcome;
}

async function leave(selector: Selector, options: ChangeOptions, error: unknown): Promise<Outcome> {
  if (options.admin !== undefined || !(error instanceof InputError && NOT_TAKEN.includes(error.code))) throw error;
  const [{ locateData }, { leaveKill }] = await Promise.all([
    import("../config/locate.ts"),
    import("../waiting-kills.ts"),
  ]);
  const folder = new DataFolder(locateData(options.config));
  // A folder that `serve` has never used is more likely the wrong one.
  if (folder.adminToken() === undefined) throw error;
  await leaveKill(folder.path, { selector, actor: ownName(), reason: options.reason });
  const outcome: Outcome = { legsEnded: 0, notes: [], warnings: [`NOT confirmed: ${error.message}`], partial: true };
  printOutcome(outcome, options, [
    `Saved the kill of ${formatSelector(selector)}. \`serve\` obeys it as soon as it runs.`,
  ]);
  return outcome;
}
