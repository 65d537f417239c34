// Answers a shadow's tool calls, which are never run, with the primary's result for the same call or a stand-in.
import { createHash } from "node:crypto";
import { isObject, parseObject } from "../../json.ts";
import type { ToolCall } from "../dialect.ts";
import { isShallow } from "../fields.ts";
import { BoundedList } from "./bounded-list.ts";

/** How long a shadow's call waits for the primary to make the same one, and then for that one's result. */
const MATCH_WAIT_MS = 3000;
const RESULT_WAIT_MS = 15_000;
/** An older result no longer counts as belonging to the same call. */
const RESULT_LIFE_MS = 60_000;
/** Longer arguments are compared as text, since parsing them would hold up the media loop. */
const MAX_PARSED_ARGUMENTS = 64 * 1024;

const STAND_IN = JSON.stringify({ status: "unavailable", message: "This tool has no result right now." });

/** The same for calls that differ only in spacing or key order. */
function keyOf(call: ToolCall): string {
  const parsed = call.arguments.length <= MAX_PARSED_ARGUMENTS ? parseObject(call.arguments || "{}") : undefined;
  const sorted = (_key: string, value: unknown) =>
    isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  const text = parsed && isShallow(parsed) ? JSON.stringify(parsed, sorted) : call.arguments;
  return createHash("sha256").update(`${call.name}\0${text}`).digest("base64");
}

interface OpenCall {
  callId: string;
  name: string;
  key: string;
  atMs: number;
}

export interface ToolAnswer {
  callId: string;
  name: string;
  output: string;
  standIn: boolean;
}

export class ToolRelay {
  readonly #onAnswer: (answer: ToolAnswer) => void;
  readonly #primaryCalls = new BoundedList<OpenCall>();
  readonly #results = new BoundedList<{ key: string; output: string; atMs: number; used: boolean }>();
  readonly #shadowCalls = new BoundedList<OpenCall>((call) => this.#answer(call, undefined));

  constructor(onAnswer: (answer: ToolAnswer) => void) {
    this.#onAnswer = onAnswer;
  }

  /** Whether a call of the shadow's is still unanswered. */
  get waiting(): boolean {
    return this.#shadowCalls.length > 0;
  }

  primaryCalled(call: ToolCall, atMs: number): void {
    this.#primaryCalls.add({ callId: call.callId, name: call.name, key: keyOf(call), atMs });
  }

  /** False if the primary made no such call. */
  primaryAnswered(callId: string, output: string, atMs: number): boolean {
    const key = this.#primaryCalls.takeFirst((call) => call.callId === callId)?.key;
    if (key === undefined) return false;
    const twin = this.#shadowCalls.takeFirst((call) => call.key === key);
    this.#results.add({ key, output, atMs, used: twin !== undefined });
    if (twin) this.#answer(twin, output);
    return true;
  }

  shadowCalled(call: ToolCall, atMs: number): void {
    const open = { callId: call.callId, name: call.name, key: keyOf(call), atMs };
    const result = this.#results.find(({ key, used }) => key === open.key && !used);
    if (!result) return this.#shadowCalls.add(open);
    result.used = true;
    this.#answer(open, result.output);
  }

  tick(nowMs: number): void {
    this.#results.takeAll((result) => nowMs - result.atMs >= RESULT_LIFE_MS);
    const overdue = this.#shadowCalls.takeAll(({ key, atMs }) => {
      const running = this.#primaryCalls.find((call) => call.key === key && atMs - call.atMs < RESULT_LIFE_MS);
      return nowMs - atMs >= (running ? RESULT_WAIT_MS : MATCH_WAIT_MS);
    });
    // A call that the shadow repeats and the primary does not gets the earlier result again.
    for (const call of overdue) this.#answer(call, this.#results.find(({ key }) => key === call.key)?.output);
  }

  #answer({ callId, name }: OpenCall, output: string | undefined): void {
    this.#onAnswer({ callId, name, output: output ?? STAND_IN, standIn: output === undefined });
  }
}
