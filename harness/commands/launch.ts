// `understudy launch start|pause|resume|approve|abort|wait`
import type { Command } from "commander";
import type { Verb } from "../../shadow/launch/candidates.ts";
import type { Outcome } from "../../shadow/launch/ports.ts";
import { adminOptions, connect } from "../admin/client.ts";
import { changeOptions, printOutcome, type ChangeOptions } from "../admin/print.ts";

const DESCRIPTIONS: Record<Verb, string> = {
  start: "begin a shadow's ramp at its first step",
  pause: "stay at the present share; failures still roll it back",
  resume: "go on after a pause, or after a kill has been restored",
  approve: "enter the step that waits for approval",
  abort: "end the launch, and take the share to 0%",
};

export function define(command: Command): void {
  command
    .description("widen a shadow's share step by step, on evidence")
    .addHelpText("after", "\nExample:\n  understudy launch start next && understudy launch wait next");

  const subcommand = (name: string, description: string, example = ""): Command =>
    command
      .command(name)
      .description(description)
      .argument("<shadow>", "the shadow's name")
      .addHelpText("after", `\nExample:\n  understudy launch ${name} next${example}`);

  for (const [verb, description] of Object.entries(DESCRIPTIONS)) {
    const child = changeOptions(subcommand(verb, description));
    if (verb === "start") child.option("--dry-run", "estimate its length, shadow minutes and peak, and start nothing");
    child.action(async (shadow: string, options: ChangeOptions & { dryRun?: boolean }) => {
      if (options.dryRun) return (await import("../launch-estimate.ts")).printEstimate(shadow, options);
      const admin = await connect(options);
      const path = `/api/shadows/${encodeURIComponent(shadow)}/${verb}`;
      printOutcome(await admin.post<Outcome>(path, { reason: options.reason }), options);
    });
  }

  adminOptions(subcommand("wait", "wait for the end: exit 0 if it passed, 1 if not, 3 if undecided", " --timeout 2h"))
    .option("--timeout <duration>", "give up after this long, and leave the launch running")
    .option("--json", "print the shadow's status at the end")
    .action(async (shadow: string, options) => (await import("../launch-wait.ts")).waitForLaunch(shadow, options));
}
