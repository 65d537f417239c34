// One delegation: rounds of the model and its tools until there is an answer. Every tool call passes the same
// gate here, which is what keeps shadows and unconfirmed guesses from having effects.
import { z } from "zod";
import { messageOf } from "../../media/errors.ts";
import { parseObject } from "../../media/json.ts";
import type { ToolContext } from "./application.ts";
import type { LoadedApplication } from "./load-application.ts";
import type { ModelSession, Prompt, ToolCall } from "./model.ts";
import type { Answer, Work } from "./protocol.ts";

/** What a shadow's model gets from a tool that did not run, so that it goes on as it would have. */
const STAND_IN = "Done.";
const MAX_TOOL_OUTPUT_CHARS = 16_000;

export interface Task {
  application: LoadedApplication;
  model: ModelSession;
  prompt: Prompt;
  maxToolRounds: number;
  context: ToolContext;
  /** Resolves once the request is known to be what the caller said, or is cancelled. */
  confirmed: Promise<void>;
  warmed(toolName: string): Promise<void>;
  askClient(call: ToolCall["function"]): Promise<string>;
}

export async function runDelegation(task: Task): Promise<Answer> {
  const { application, context } = task;
  const messages = [...task.prompt.messages];
  const work: Work = {};
  const count = (part: keyof Work, ms: number | undefined): void => {
    if (ms !== undefined) work[part] = (work[part] ?? 0) + ms;
  };
  const timed = async <T>(part: keyof Work, step: () => Promise<T>): Promise<T> => {
    const startMs = performance.now();
    const result = await step();
    count(part, performance.now() - startMs);
    context.signal.throwIfAborted();
    return result;
  };

  for (let round = 0; ; round++) {
    const mayCallTools = round < task.maxToolRounds;
    const completion = await task.model.complete({ ...task.prompt, messages, mayCallTools }, context.signal);
    const { text, toolCalls } = completion;
    count("prefillMs", completion.prefillMs);
    count("inferenceMs", completion.inferenceMs);

    if (toolCalls.length === 0 || !mayCallTools) {
      if (!text.trim()) throw new Error("the model gave no answer");
      const { callId, shadow } = context;
      return { text: (await application.policy?.reviewAnswer?.(text, { callId, shadow })) ?? text, work };
    }
    const harmless = toolCalls.every((call) => application.tools.get(call.function.name)?.effects === false);
    if (!harmless) await timed("heldMs", () => task.confirmed);
    const outputs = await timed("toolsMs", () => Promise.all(toolCalls.map((call) => outputOf(call.function, task))));
    messages.push(
      { role: "assistant", content: text, tool_calls: toolCalls },
      ...toolCalls.map(({ id }, index) => ({ role: "tool" as const, tool_call_id: id, content: outputs[index]! })),
    );
  }
}

/** A fault becomes the tool's output, so that the model can try again or tell the caller. */
async function outputOf(call: ToolCall["function"], task: Task): Promise<string> {
  try {
    return String(await runTool(call, task)).slice(0, MAX_TOOL_OUTPUT_CHARS);
  } catch (error) {
    return `That did not work: ${error instanceof z.ZodError ? error.issues[0]!.message : messageOf(error)}.`;
  }
}

async function runTool(call: ToolCall["function"], task: Task): Promise<string> {
  const { application, context } = task;
  const { name } = call;
  if (!task.prompt.tools.some((offered) => offered.name === name)) throw new Error(`there is no tool named ${name}`);
  const args = parseObject(call.arguments || "{}");
  if (!args) throw new Error("the arguments are not a JSON object");

  const refusal = await application.policy?.refuseTool?.(
    { name, args },
    { callId: context.callId, shadow: context.shadow },
  );
  if (refusal !== undefined) return refusal;

  const tool = application.tools.get(name);
  if (!tool) return task.askClient(call);
  const checked = await tool.parameters.parseAsync(args);
  if (tool.effects && context.shadow) return STAND_IN;
  await task.warmed(name);
  context.signal.throwIfAborted();
  return tool.run(checked, context);
}
