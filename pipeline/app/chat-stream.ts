// One streamed request to an OpenAI-compatible /chat/completions, timed at its first token and at its last.
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { z } from "zod";
import type { Completion, ToolCall } from "./model.ts";

/** The request itself is at fault, so another worker would refuse it too. */
export class RefusedError extends Error {}

const MAX_RESPONSE_BYTES = 8 << 20;

const toolCallDelta = z.object({
  index: z.int().default(0),
  id: z.string().nullish(),
  function: z.object({ name: z.string().nullish(), arguments: z.string().nullish() }).nullish(),
});
const chunkSchema = z.object({
  choices: z.array(
    z.object({
      delta: z.object({ content: z.string().nullish(), tool_calls: z.array(toolCallDelta).nullish() }).prefault({}),
      finish_reason: z.string().nullish(),
    }),
  ),
});

export interface ChatRequest {
  baseUrl: string;
  headers: Record<string, string>;
  body: object;
  stallTimeoutMs: number;
  signal: AbortSignal;
}

/** Keeps the base's query, which some providers use for the API version. */
export function endpointUrl(baseUrl: string, path: string): URL {
  const url = new URL(baseUrl);
  url.pathname = url.pathname.replace(/\/?$/, path);
  return url;
}

export async function streamChat(request: ChatRequest): Promise<Completion> {
  const startMs = performance.now();
  const stop = new AbortController();
  const stall = setTimeout(() => stop.abort(new Error("it stalled")), request.stallTimeoutMs);
  try {
    const response = await fetch(endpointUrl(request.baseUrl, "/chat/completions"), {
      method: "POST",
      headers: { "content-type": "application/json", ...request.headers },
      body: JSON.stringify({ ...request.body, stream: true }),
      // A redirect could lead to a host that the settings do not name.
      redirect: "error",
      signal: AbortSignal.any([request.signal, stop.signal]),
    });
    const { status, body } = response;
    if (!response.ok || !body) {
      const refused = status >= 400 && status < 500 && status !== 408 && status !== 429;
      throw new (refused ? RefusedError : Error)(`the model's endpoint answered with status ${status}`);
    }
    const input = Readable.fromWeb(body);
    const lines = createInterface({ input });
    let bytes = 0;
    input.on("data", (chunk: Buffer) => {
      stall.refresh();
      if ((bytes += chunk.length) > MAX_RESPONSE_BYTES) stop.abort(new Error("its answer is too long"));
    });
    return await collect(lines, startMs);
  } catch (error) {
    stop.abort();
    throw error;
  } finally {
    clearTimeout(stall);
  }
}

async function collect(lines: AsyncIterable<string>, startMs: number): Promise<Completion> {
  const toolCalls = new Map<number, ToolCall>();
  let text = "";
  let firstTokenMs: number | undefined;
  let finished = false;
  for await (const line of lines) {
    if (!line.startsWith("data:")) continue;
    const data = line.slice("data:".length).trim();
    if (data === "[DONE]") {
      finished = true;
      continue;
    }
    const [choice] = chunkSchema.parse(JSON.parse(data)).choices;
    if (!choice) continue;
    const { content, tool_calls: deltas } = choice.delta;
    if (content || deltas?.length) firstTokenMs ??= performance.now();
    if (choice.finish_reason) finished = true;
    text += content ?? "";
    for (const { index, id, function: part } of deltas ?? []) {
      const call = toolCalls.get(index) ?? {
        id: `call_${index}`,
        type: "function",
        function: { name: "", arguments: "" },
      };
      call.id = id || call.id;
      call.function.name ||= part?.name ?? "";
      call.function.arguments += part?.arguments ?? "";
      toolCalls.set(index, call);
    }
  }
  if (!finished) throw new Error("the model's endpoint did not send a whole event stream");
  const endMs = performance.now();
  firstTokenMs ??= endMs;
  return {
    text,
    toolCalls: [...toolCalls.values()],
    prefillMs: firstTokenMs - startMs,
    inferenceMs: endMs - firstTokenMs,
  };
}
