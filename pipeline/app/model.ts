// The stronger model as delegation sees it, whether it is the built-in responder or an endpoint.
// Messages have the shape of the Chat Completions API.
import type { Message } from "../turns/transcript.ts";
import type { FunctionTool } from "./call.ts";

export interface ToolCall {
  id: string;
  type: "function";
  function: { name: string; arguments: string };
}

export interface ChatMessage {
  role: Message["role"] | "tool";
  content: string;
  tool_calls?: ToolCall[];
  tool_call_id?: string;
}

export interface Prompt {
  messages: ChatMessage[];
  tools: FunctionTool[];
  /** The tools stay in the prompt even when this is false, so that its prefix does not change. */
  mayCallTools: boolean;
  effort: string | undefined;
  maxOutputTokens: number;
}

export interface Completion {
  text: string;
  toolCalls: ToolCall[];
  /** Absent from a model that has no such phase. */
  prefillMs?: number;
  inferenceMs: number;
}

/** One call's hold on the model. */
export interface ModelSession {
  prefill(prompt: Prompt, signal: AbortSignal): Promise<void>;
  complete(prompt: Prompt, signal: AbortSignal): Promise<Completion>;
  summarise(messages: Message[], maxChars: number, signal: AbortSignal): Promise<string>;
  close(): void;
}

export type OpenModel = (call: { id: string; shadow: boolean }) => ModelSession;
