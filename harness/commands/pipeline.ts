// `understudy pipeline`
import { once } from "node:events";
import { Option, type Command } from "commander";
import type { PipelineFlags } from "../pipeline-flags.ts";

const EXAMPLES = `
Examples:
  understudy pipeline --listen 127.0.0.1:9001
  understudy pipeline --listen 127.0.0.1:9002 --engine simulated --control 127.0.0.1:9102`;

export function define(command: Command): void {
  const engine = new Option("--engine <kind>", "`local` talks, `simulated` is for load (default: local)");
  command
    .description("run the reference voice backend, which serves openai-live and openai-realtime")
    .option("-c, --config <file>", "the pipeline's own settings, in YAML or JSON; flags win over it")
    .option("--listen <host:port>", "where callers connect (default: 127.0.0.1:9001)")
    .addOption(engine.choices(["local", "simulated", "remote"]))
    .option("--application <file>", "a JavaScript module that adds tools, policy and a transcript sink")
    .option("--admin <url>", "obey the feature kills of this admin API; needs UNDERSTUDY_TOKEN")
    .option("--control <host:port>", "turn on the loopback endpoint that sets faults and drains engines")
    .addHelpText("after", EXAMPLES)
    .action(async (flags: PipelineFlags) => {
      const { pipelineSettingsFrom } = await import("../pipeline-flags.ts");
      const settings = pipelineSettingsFrom(flags);
      const { startPipeline } = await import("../../pipeline/server.ts");
      const { createLogger } = await import("../../telemetry/log.ts");
      const { interruption } = await import("../interrupt.ts");

      const interrupted = once(interruption(), "abort");
      const pipeline = await startPipeline(settings, createLogger("pipeline", "info"));
      console.log(`openai-live:     ${pipeline.url}/v1/live/sessions`);
      console.log(`openai-realtime: ${pipeline.url}/v1/realtime`);
      console.log(`Config:          ${pipeline.configUrl}`);
      if (pipeline.controlUrl) console.log(`Control:         ${pipeline.controlUrl}`);
      console.log(`Engine:          ${settings.engine}`);
      await interrupted;
      await pipeline.close();
    });
}
