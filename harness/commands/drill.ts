// `understudy drill`
import { Argument, type Command } from "commander";
import { configOption } from "../admin/client.ts";
import { DRILL_NAMES, type DrillName } from "../drill/names.ts";
import { EXIT } from "../exit-codes.ts";
import { interruption } from "../interrupt.ts";

export function define(command: Command): void {
  configOption(command)
    .description("inject faults into a simulated launch, and time their detection, containment and recovery")
    .addArgument(
      new Argument("[drill...]", "the drills to run; by default all, in about two minutes").choices(DRILL_NAMES),
    )
    .option("--json", "print JSON")
    .addHelpText(
      "after",
      "\nThe config only says where results are saved. Exit codes: 0 good, 1 a drill missed, 3 interrupted.",
    )
    .addHelpText("after", "\nExample:\n  understudy drill dead-shadow config-drift")
    .action(async (names: DrillName[], options: { config: string; json?: boolean }) => {
      const signal = interruption();
      const { runSeries } = await import("../drill/series.ts");
      const flags = { ...options, configNamed: command.getOptionValueSource("config") === "cli" };
      const run = await runSeries(names.length > 0 ? names : [...DRILL_NAMES], flags, signal);
      if (!run) console.error("understudy: interrupted, so nothing was saved.");
      process.exitCode = run ? { pass: EXIT.good, fail: EXIT.failed }[run.state] : EXIT.undecided;
    });
}
