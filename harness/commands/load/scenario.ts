// `understudy load scenario`
import { readFileSync } from "node:fs";
import type { Command } from "commander";

export function define(command: Command): void {
  command
    .description("print a ready scenario, to start one of your own from")
    .argument("<name>", "smoke, ramp, spike, daily, reconnect-storm or soak")
    .addHelpText("after", "\nExample:\n  understudy load scenario spike > spike.yaml")
    .action(async (name: string) => {
      const { scenarioFile } = await import("../../load/scenario.ts");
      process.stdout.write(readFileSync(scenarioFile(name)));
    });
}
