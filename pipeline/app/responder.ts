// The built-in responder: rules in the place of a model. It hands a request to the first tool that claims it,
// and says what the tool returns.
import { randomUUID } from "node:crypto";
import { isObject } from "../../media/json.ts";
import type { Message } from "../turns/transcript.ts";
import type { Tool } from "./application.ts";
import type { FunctionTool } from "./call.ts";
import type { Completion, OpenModel, Prompt } from "./model.ts";
import { spokenWords } from "./spoken-numbers.ts";

const SMALL_TALK: [RegExp, string][] = [
  [/^(hello|hi|hey|good (morning|afternoon|evening))( there)?$/, "Hello. How can I help?"],
  [/^(okay )?(thanks|thank you)( very much)?$/, "You are welcome."],
  [/^(goodbye|good bye|bye)$/, "Goodbye."],
];
const NOT_UNDERSTOOD = "Sorry, I can only tell the time, do sums, set timers and remember facts.";

export function smallTalk(request: string): string | undefined {
  const text = spokenWords(request).join(" ");
  return SMALL_TALK.find(([pattern]) => pattern.test(text))?.[1];
}

/** A client's `get_weather` is asked for by "weather", and "in Paris" fills its one required parameter. */
function matchFunction({ name, parameters }: FunctionTool, request: string): object | undefined {
  const said = spokenWords(request);
  const named = spokenWords(name.replace(/(?<=[a-z])(?=[A-Z])/g, " ")).filter((word) => word !== "get");
  if (named.length === 0 || !named.every((word) => said.includes(word))) return undefined;
  const [required, ...others] = Array.isArray(parameters?.required) ? parameters.required : [];
  const field = required ?? (isObject(parameters?.properties) ? Object.keys(parameters.properties)[0] : undefined);
  const value = / (?:in|for|of|about|to) (.+?)[.?!]*$/i.exec(request)?.[1];
  if (typeof field === "string" && value && others.length === 0) return { [field]: value };
  return required === undefined ? {} : undefined;
}

function respond(tools: Map<string, Tool>, prompt: Prompt): Pick<Completion, "text" | "toolCalls"> {
  const { role, content } = prompt.messages.at(-1)!;
  if (role === "tool") return { text: content, toolCalls: [] };
  for (const offered of prompt.mayCallTools ? prompt.tools : []) {
    const tool = tools.get(offered.name);
    const args = tool ? tool.match?.(content) : matchFunction(offered, content);
    if (args === undefined) continue;
    const call = { name: offered.name, arguments: JSON.stringify(args) };
    return { text: "", toolCalls: [{ id: randomUUID(), type: "function", function: call }] };
  }
  return { text: smallTalk(content) ?? NOT_UNDERSTOOD, toolCalls: [] };
}

/** Keeps whole lines: those that state a fact before the rest, and the newer before the older. */
function extract(messages: Message[], maxChars: number): string {
  const lines = messages.flatMap(({ role, text }) => (role === "system" ? text.split("\n") : [`${role}: ${text}`]));
  const statesFact = (line: string): number => Number(/\bremember\b|\bmy .+ is\b/i.test(line));
  const kept = new Set<string>();
  let room = maxChars + 1;
  for (const line of new Set(lines.toReversed().sort((a, b) => statesFact(b) - statesFact(a)))) {
    if (line.length >= room) continue;
    kept.add(line);
    room -= line.length + 1;
  }
  return lines.filter((line, index) => kept.has(line) && lines.lastIndexOf(line) === index).join("\n");
}

export function builtInResponder(tools: Map<string, Tool>): OpenModel {
  return () => ({
    async prefill() {},
    async complete(prompt) {
      const startMs = performance.now();
      return { ...respond(tools, prompt), inferenceMs: performance.now() - startMs };
    },
    summarise: async (messages, maxChars) => extract(messages, maxChars),
    close() {},
  });
}
