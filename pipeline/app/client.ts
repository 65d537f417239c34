// The media process's side of the boundary. It mirrors what the server holds for each call, so that a restarted
// server carries on with the same memory, context and unfinished turns.
import { randomUUID } from "node:crypto";
import type { Json } from "../../media/json.ts";
import type { Logger } from "../../telemetry/log.ts";
import type { Fragment, Message } from "../turns/transcript.ts";
import type { App, AppCall, CallListener, CallOptions, CallSettings, Delegation, Outcome, SavedCall } from "./call.ts";
import { withinSize } from "./history.ts";
import type { Answer, CallEvent, CallRequest } from "./protocol.ts";
import type { AppSettings, DelegationSettings } from "./settings.ts";
import { Supervisor } from "./supervisor.ts";

const LOAD_TIMEOUT_MS = 3000;
const MAX_DELEGATIONS_PER_CALL = 16;
const MAX_UNCOMMITTED_FRAGMENTS = 1000;

/** Throws `InputError` if the application's module or the settings are at fault. */
export async function startApp(settings: AppSettings, log: Logger): Promise<App> {
  const calls = new Map<number, RemoteCall>();
  let nextHandle = 0;
  const server = new Supervisor(settings, log, {
    event: (handle, event) => calls.get(handle)?.receive(event),
    restarted: () => calls.forEach((call) => call.open()),
  });
  await server.ready.catch(async (error: unknown) => {
    await server.close();
    throw error;
  });

  return {
    get pid() {
      return server.pid;
    },
    open(options, listener) {
      const handle = nextHandle++;
      const link = { server, handle, limits: settings.delegation, release: () => calls.delete(handle) };
      const call = new RemoteCall(link, options, listener);
      calls.set(handle, call);
      call.open();
      return call;
    },
    async load(callId) {
      const reply = await server.ask({ type: "load", id: randomUUID(), callId }, LOAD_TIMEOUT_MS);
      return "error" in reply ? undefined : (reply.value as SavedCall | undefined);
    },
    async close() {
      for (const call of calls.values()) call.close();
      await server.close();
    },
  };
}

interface Link {
  server: Supervisor;
  handle: number;
  limits: DelegationSettings;
  release(): void;
}

interface Pending {
  settle(outcome: Outcome): void;
  /** Set once the client has been asked to answer it. */
  askedClientAtMs?: number;
  /** The client's function calls that it waits for. */
  functionCalls: Set<string>;
}

function answered({ text, work: { heldMs = 0, ...work } }: Answer, elapsedMs: number): Outcome {
  const totalMs = elapsedMs - heldMs;
  const routingMs = Math.max(0, totalMs - (work.prefillMs ?? 0) - (work.inferenceMs ?? 0) - (work.toolsMs ?? 0));
  return { status: "answered", text, timing: { totalMs, routingMs, ...work } };
}

class RemoteCall implements AppCall {
  readonly #link: Link;
  readonly #options: CallOptions;
  readonly #listener: CallListener;
  readonly #pending = new Map<string, Pending>();
  #uncommitted: Fragment[] = [];
  #state: Json | undefined;
  #closed = false;

  constructor(link: Link, options: CallOptions, listener: CallListener) {
    this.#link = link;
    this.#options = { ...options, history: withinSize(options.history ?? [], link.limits.maxContextChars) };
    this.#listener = listener;
  }

  open(): void {
    this.#link.server.send({ type: "open", call: this.#link.handle, options: this.#options });
    for (const fragment of this.#uncommitted) this.#send({ type: "transcript", fragment });
    if (this.#state !== undefined) this.save(this.#state);
  }

  receive(event: CallEvent): void {
    switch (event.type) {
      case "memory":
        this.#options.memory = event.memory;
        return;
      case "committed": {
        const { speaker, text, startMs, endMs } = event.turn;
        this.#mirror([...this.#options.history!, { role: speaker, text }]);
        this.#uncommitted = this.#uncommitted.filter((one) => one.endMs > (one.speaker === speaker ? endMs : startMs));
        return;
      }
      case "rewritten":
        return this.#mirror(event.history);
      case "announce":
        return this.#listener.announce(event.text);
      case "function_call": {
        const pending = this.#pending.get(event.functionCall.delegationId);
        pending?.functionCalls.add(event.functionCall.callId);
        if (pending) this.#listener.functionCall(event.functionCall);
      }
    }
  }

  transcript(fragment: Fragment): void {
    if (this.#uncommitted.push(fragment) > MAX_UNCOMMITTED_FRAGMENTS) this.#uncommitted.shift();
    this.#send({ type: "transcript", fragment });
  }

  partial(fragment: Fragment): void {
    this.#send({ type: "partial", fragment });
  }

  note(message: Message): void {
    this.#mirror([...this.#options.history!, message]);
    this.#send({ type: "note", message });
  }

  rewrite(history: readonly Message[]): void {
    this.#uncommitted = [];
    this.#mirror([...history]);
    this.#send({ type: "rewrite", history: this.#options.history! });
  }

  delegate(text: string, { speculative } = { speculative: false }): Delegation {
    const id = `item_${randomUUID().replaceAll("-", "")}`;
    const { server, handle, limits } = this.#link;
    const byClient = this.#options.clientDelegation;
    let timeout: NodeJS.Timeout | undefined;
    let pending!: Pending;
    const outcome = new Promise<Outcome>((resolve) => {
      const settle = (result: Outcome): void => {
        if (!this.#pending.delete(id)) return;
        clearTimeout(timeout);
        server.giveUp(id, "it is no longer wanted");
        if (result.status !== "answered") this.#send({ type: "cancel", id });
        resolve(result);
      };
      pending = { settle, functionCalls: new Set() };
    });
    this.#pending.set(id, pending);

    const confirm = (): void => {
      if (!this.#pending.has(id) || pending.askedClientAtMs !== undefined) return;
      if (!byClient) return this.#send({ type: "confirm", id });
      pending.askedClientAtMs = performance.now();
      this.#listener.delegated(id);
    };

    if (this.#closed) {
      pending.settle({ status: "stale" });
    } else if (this.#pending.size > MAX_DELEGATIONS_PER_CALL) {
      pending.settle({ status: "failed", reason: `the call already has ${MAX_DELEGATIONS_PER_CALL} open delegations` });
    } else if (byClient) {
      timeout = setTimeout(pending.settle, limits.timeout, { status: "failed", reason: "the client took too long" });
      // The listener hears of it only after the caller of this method has its id.
      if (!speculative) queueMicrotask(confirm);
    } else {
      const startMs = performance.now();
      void server.ask({ type: "delegate", call: handle, id, text, speculative }, limits.timeout).then((reply) => {
        if ("error" in reply) pending.settle({ status: "failed", reason: reply.error });
        else pending.settle(answered(reply.value as Answer, performance.now() - startMs));
      });
    }
    return { id, outcome, confirm, cancel: () => pending.settle({ status: "stale" }) };
  }

  clientResult(id: string, output: string): boolean {
    const asked = this.#pending.get(id);
    if (asked?.askedClientAtMs !== undefined) {
      asked.settle({
        status: "answered",
        text: output,
        timing: { totalMs: performance.now() - asked.askedClientAtMs },
      });
      return true;
    }
    const awaited = [...this.#pending.values()].some(({ functionCalls }) => functionCalls.delete(id));
    if (awaited) this.#send({ type: "client_result", id, output });
    return awaited;
  }

  update(settings: CallSettings): void {
    Object.assign(this.#options, settings);
    this.#send({ type: "update", settings });
  }

  async summarise(messages: Message[], maxChars: number): Promise<string | undefined> {
    const { server, handle, limits } = this.#link;
    if (this.#closed) return undefined;
    const id = randomUUID();
    const reply = await server.ask({ type: "summarise", call: handle, id, messages, maxChars }, limits.timeout);
    if (!("error" in reply)) return reply.value as string;
    this.#send({ type: "cancel", id });
    return undefined;
  }

  save(state: Json): void {
    if (this.#options.shadow) return;
    this.#state = state;
    this.#send({ type: "save", state });
  }

  close(): void {
    for (const { settle } of this.#pending.values()) settle({ status: "stale" });
    this.#send({ type: "close" });
    this.#closed = true;
    this.#link.release();
  }

  #mirror(history: Message[]): void {
    this.#options.history = withinSize(history, this.#link.limits.maxContextChars);
  }

  #send(request: CallRequest): void {
    if (!this.#closed) this.#link.server.send({ ...request, call: this.#link.handle });
  }
}
