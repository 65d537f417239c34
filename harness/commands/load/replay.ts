// `understudy load replay`
import { Option, type Command } from "commander";
import { outputOptions, wholeNumber } from "../../load/options.ts";

const EXAMPLE = `
With two targets, the second is compared with the first. With one, it is compared with the recorded agent, if every
call has one. Exit code 1: a session failed. 2: a file could not be played. 3: the run is void.

Examples:
  understudy load replay --url ws://127.0.0.1:9002 --call call-1234
  understudy load replay ./calls --url ws://127.0.0.1:9001 --protocol openai-live --candidate-url ws://127.0.0.1:9002`;

export function define(command: Command): void {
  const channel = new Option("--caller-channel <side>", "the caller's side of a stereo WAV file");
  command
    .description("play recordings or WAV files at their own timing, and compare targets offline")
    .argument("[paths...]", "recordings, WAV files, or folders of them (default: the data folder's recordings)")
    .option("--call <id...>", "only these calls, by the application's own call id or by session id")
    .requiredOption("--url <url>", "the target; without a path, the protocol's usual path is used")
    .option("--protocol <name>", "the target's voice protocol (default: each recording's own)")
    .option("--transport <name>", "websocket, or webrtc for the OpenAI protocols (default: websocket)")
    .option("--header <name:value...>", "headers to send to the target")
    .option("--session <json>", "laid over the recorded session settings, in the target's own shape")
    .option("--candidate-url <url>", "a second target, which hears the same calls")
    .option("--candidate-protocol <name>", "its voice protocol (default: the first target's)")
    .option("--candidate-transport <name>", "its transport (default: the first target's)")
    .option("--candidate-header <name:value...>", "headers to send to it; it gets none of the first target's")
    .option("--candidate-session <json>", "laid over the recorded session settings for it")
    .option("--times <n>", "play so many copies of each call together", wholeNumber(10_000), 1)
    .option("--sessions <n>", "the most calls at once; any more wait", wholeNumber(10_000), 100)
    .addOption(channel.choices(["left", "right"]).default("left"))
    .option("--no-guard", "do not mark the calls as a shadow's, so that a backend saves them and runs its tools")
    .option("--gate", "let the judge's verdict on the comparison set the exit code too");
  outputOptions(command)
    .addHelpText("after", EXAMPLE)
    .action(async (paths, flags) => (await import("../../load/replay.ts")).replay(paths, flags));
}
