// Delegation to OpenAI-compatible workers. A call stays on the worker that has its prompt cached, and moves to
// another only when that one fails.
import { createHash } from "node:crypto";
import { RefusedError, streamChat } from "./chat-stream.ts";
import type { Completion, OpenModel, Prompt } from "./model.ts";
import type { EndpointSettings } from "./settings.ts";

/** A worker that failed is the last choice for this long. */
const SHUN_MS = 10_000;

/** The prefill's answer is thrown away. Some reasoning models refuse a lower limit. */
const PREFILL_OUTPUT_TOKENS = 16;

const CHARS_PER_TOKEN = 4;

interface Worker {
  url: string;
  calls: number;
  failedAtMs?: number;
}

function bestOf(workers: Worker[]): Worker | undefined {
  const shunned = ({ failedAtMs }: Worker): number =>
    Number(failedAtMs !== undefined && performance.now() - failedAtMs < SHUN_MS);
  return workers.toSorted((a, b) => shunned(a) - shunned(b) || a.calls - b.calls)[0];
}

function bodyOf({ messages, tools, mayCallTools, effort, maxOutputTokens }: Prompt): object {
  const offered = tools.length > 0 && {
    tools: tools.map((tool) => ({ type: "function", function: tool })),
    tool_choice: mayCallTools ? "auto" : "none",
  };
  return { ...offered, messages, reasoning_effort: effort, max_completion_tokens: maxOutputTokens };
}

export function endpointModel(settings: EndpointSettings): OpenModel {
  const workers: Worker[] = settings.urls.map((url) => ({ url, calls: 0 }));

  return ({ id, shadow }) => {
    const headers = { ...settings.headers, ...(shadow && { "x-understudy-shadow": "1" }) };
    const cacheKey = createHash("sha256").update(id).digest("hex").slice(0, 32);
    let home = bestOf(workers)!;
    home.calls++;

    /** The prompt holds the results of tools that have run, so trying it on another worker repeats none. */
    async function complete(prompt: Prompt, signal: AbortSignal): Promise<Completion> {
      const body = { model: settings.model, prompt_cache_key: cacheKey, ...bodyOf(prompt) };
      for (let untried = workers; ;) {
        const worker = home;
        try {
          return await streamChat({
            baseUrl: worker.url,
            headers,
            body,
            stallTimeoutMs: settings.stallTimeout,
            signal,
          });
        } catch (error) {
          if (signal.aborted || error instanceof RefusedError) throw error;
          worker.failedAtMs = performance.now();
          untried = untried.filter((other) => other !== worker);
          const next = bestOf(untried);
          if (!next) throw error;
          home.calls--;
          home = next;
          home.calls++;
        }
      }
    }

    return {
      complete,
      async prefill(prompt, signal) {
        const messages = [...prompt.messages, { role: "user" as const, content: "Hello" }];
        await complete({ ...prompt, messages, maxOutputTokens: PREFILL_OUTPUT_TOKENS }, signal);
      },
      async summarise(conversation, maxChars, signal) {
        const task = `Summarise this conversation in under ${maxChars} characters. Keep every name, number, fact and open request.`;
        const messages = [
          { role: "system" as const, content: task },
          { role: "user" as const, content: conversation.map(({ role, text }) => `${role}: ${text}`).join("\n") },
        ];
        const maxOutputTokens = Math.ceil(maxChars / CHARS_PER_TOKEN);
        const prompt = { messages, tools: [], mayCallTools: false, effort: undefined, maxOutputTokens };
        const { text } = await complete(prompt, signal);
        if (!text.trim()) throw new Error("the model gave no summary");
        return text.slice(0, maxChars);
      },
      close() {
        home.calls--;
      },
    };
  };
}
