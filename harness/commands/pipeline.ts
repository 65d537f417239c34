// `understudy pipeline`
import { Option, type Command } from "commander";

interface Options {
  listen?: string;
  engine?: string;
  control?: string;
}

export function define(command: Command): void {
  command
    .description("run the reference voice backend, which serves openai-live and openai-realtime")
    .option("--listen <host:port>", "where callers connect (default: 127.0.0.1:9001)")
    .addOption(new Option("--engine <kind>", "what does the talking").choices(["simulated", "remote"]))
    .option("--control <host:port>", "turn on the loopback endpoint that sets faults")
    .addHelpText("after", "\nExample:\n  understudy pipeline --listen 127.0.0.1:9001 --engine simulated")
    .action(async (options: Options) => {
      const { pipelineSettings } = await import("../../pipeline/settings.ts");
      const { startPipeline } = await import("../../pipeline/server.ts");
      const { createLogger } = await import("../../telemetry/log.ts");
      const stopped = new Promise((stop) => process.on("SIGINT", stop).on("SIGTERM", stop));
      const pipeline = await startPipeline(pipelineSettings.parse(options), createLogger("pipeline", "info"));
      console.log(`openai-live:     ${pipeline.url}/v1/live/sessions`);
      console.log(`openai-realtime: ${pipeline.url}/v1/realtime`);
      await stopped;
      await pipeline.close();
    });
}
