// What an application plugs into the server: tools, policy and a transcript sink.
// This is the public module `understudy-voice/application`.
import { z } from "zod";
import type { JsonObject } from "../../media/json.ts";
import type { Turn } from "../turns/transcript.ts";

export { z };
export type { Turn };

type Eventually<T> = T | Promise<T>;

export interface CallContext {
  callId: string;
  /** Nobody hears this call. The server runs no tool with effects for it, and keeps it from the sink. */
  shadow: boolean;
}

export interface ToolContext extends CallContext {
  /** Aborts when the result is no longer wanted. */
  signal: AbortSignal;
  /** What has been remembered in this call, oldest first. */
  facts: ReadonlyMap<string, string>;
  remember(topic: string, fact: string): void;
  /** Has the voice say something later, even if the call reconnects or the server restarts meanwhile. */
  announce(text: string, afterMs: number): void;
}

export interface Tool<Parameters extends z.ZodType = z.ZodType> {
  description: string;
  /** An object schema. Arguments that do not fit it never reach `run`. */
  parameters: Parameters;
  /** Only a tool that says `false` runs for a shadow, or for a guess at what the caller is still saying. */
  effects: boolean;
  /** The built-in responder speaks the result as it is, so a whole sentence suits it best. */
  run(args: z.output<Parameters>, context: ToolContext): Eventually<string>;
  /** Runs when a call starts, for example to open a connection. `run` waits for it. */
  warm?(context: CallContext): Eventually<void>;
  /** For the built-in responder: the arguments, if this request is one for this tool. */
  match?(request: string): z.input<Parameters> | undefined;
}

export interface Policy {
  /** Returns the reason to refuse a tool call, which the model gets in place of a result. To throw is to refuse. */
  refuseTool?(call: { name: string; args: JsonObject }, context: CallContext): Eventually<string | undefined>;
  /** Returns what to say in place of an answer. To throw is to fail the delegation. */
  reviewAnswer?(text: string, context: CallContext): Eventually<string>;
}

export interface TranscriptSink {
  /** The authoritative log: each call's turns in order, one at a time. */
  turn?(turn: Turn, context: CallContext): Eventually<void>;
  /** The speculative view: the turns after the last committed one, whenever they change. */
  view?(turns: readonly Turn[], context: CallContext): Eventually<void>;
}

export interface Application {
  /** Put ahead of each session's own instructions. */
  instructions?: string;
  /** By name. They come before the built-in tools, and replace those of the same name. */
  tools?: Record<string, Tool>;
  policy?: Policy;
  sink?: TranscriptSink;
}

/** Gives `run` and `match` the types of `parameters`. */
export function defineTool<Parameters extends z.ZodType>(tool: Tool<Parameters>): Tool<Parameters> {
  return tool;
}

export function defineApplication(application: Application): Application {
  return application;
}
