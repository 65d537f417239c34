// Carries an engine's requests across to the application, and their results back to whichever engine then serves.
import type { BackendEvent } from "../media/dialects/timing-event.ts";
import type { AppCall, Delegation, DelegationTiming } from "./app/call.ts";
import type { EngineInput } from "./engine.ts";

interface DelegationHost {
  allowed(): boolean;
  tell(input: EngineInput): void;
  report(event: BackendEvent): void;
}

interface OpenRequest {
  delegation: Delegation;
  speculative: boolean;
  /** The engine that asked has died, so nothing waits for the result. */
  orphaned: boolean;
}

function eventOf({ totalMs, routingMs, prefillMs, inferenceMs, toolsMs }: DelegationTiming): BackendEvent {
  const parts = Object.entries({ routing: routingMs, prefill: prefillMs, inference: inferenceMs, tools: toolsMs });
  const measured = parts.flatMap(([name, ms]) => (ms === undefined ? [] : [[name, Math.max(0, ms)] as const]));
  return { kind: "delegation", durationMs: totalMs, parts: Object.fromEntries(measured) };
}

export class Delegations {
  readonly #app: AppCall;
  readonly #host: DelegationHost;
  readonly #open = new Map<string, OpenRequest>();

  constructor(app: AppCall, host: DelegationHost) {
    this.#app = app;
    this.#host = host;
  }

  async start(id: string, text: string, speculative: boolean): Promise<void> {
    if (!this.#host.allowed()) {
      // The engine is in mid-step, and must not be re-entered.
      queueMicrotask(() => this.#host.tell({ type: "result", id }));
      return;
    }
    const request = { delegation: this.#app.delegate(text, { speculative }), speculative, orphaned: false };
    this.#open.set(id, request);
    const outcome = await request.delegation.outcome;
    if (this.#open.get(id) === request) this.#open.delete(id);
    const answer = outcome.status === "answered" ? outcome : undefined;
    if (answer) this.#host.report(eventOf(answer.timing));
    if (outcome.status === "stale") return;
    if (!request.orphaned) this.#host.tell({ type: "result", id, text: answer?.text });
    else if (answer) this.#host.tell({ type: "say", text: answer.text });
  }

  confirm(id: string): void {
    const request = this.#open.get(id);
    if (!request) return;
    request.speculative = false;
    request.delegation.confirm();
  }

  abandon(id: string): void {
    this.#open.get(id)?.delegation.cancel();
  }

  /** What the caller did ask for is still answered; guesses are dropped. */
  orphanAll(): void {
    for (const request of this.#open.values()) {
      request.orphaned = true;
      if (request.speculative) request.delegation.cancel();
    }
    this.#open.clear();
  }
}
