// Answers a backend's tool calls and delegations for a caller, after the time that its tools take.
import type { ClientEvent, ServerEvent } from "../media/dialects/dialect.ts";
import type { Line } from "./script.ts";

const DELEGATION_RESULT = "That is done.";

/** For one connection. */
export class ToolAnswers {
  readonly #line: Line;
  readonly #result: string;
  readonly #drawTimeMs: () => number;
  readonly #waiting: { dueMs: number; answer: ClientEvent }[] = [];
  /** A reply that uses the results is still to be asked for. That is refused while the run that called is going on. */
  #respond: "no" | "after_run" | "after_results" = "no";

  constructor(line: Line, result: string, drawTimeMs: () => number) {
    this.#line = line;
    this.#result = result;
    this.#drawTimeMs = drawTimeMs;
  }

  event(event: ServerEvent, nowMs: number): void {
    if (event.kind === "tool_call") {
      this.#queue({ kind: "tool_result", callId: event.callId, output: this.#result }, nowMs);
      this.#respond = "after_run";
    } else if (event.kind === "delegation" && event.target === "client") {
      const { delegationId } = event;
      this.#queue({ kind: "context", channel: "commentary", text: DELEGATION_RESULT, delegationId }, nowMs);
    } else if ((event.kind === "reply_done" || event.kind === "delegate_done") && this.#respond === "after_run") {
      this.#respond = "after_results";
    }
  }

  /** Sends what is due. True while the backend's real answer waits for this side. */
  advance(nowMs: number): boolean {
    const waiting = this.#waiting;
    if (waiting.length === 0 && this.#respond !== "after_results") return false;
    while (waiting[0] && waiting[0].dueMs <= nowMs) this.#line.send(waiting.shift()!.answer);
    if (waiting.length === 0 && this.#respond === "after_results") {
      this.#respond = "no";
      this.#line.send({ kind: "respond" });
    }
    return true;
  }

  #queue(answer: ClientEvent, nowMs: number): void {
    this.#waiting.push({ dueMs: nowMs + this.#drawTimeMs(), answer });
  }
}
