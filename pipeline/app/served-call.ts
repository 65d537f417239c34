// One call inside the application server: its model session, its tools' memory, its transcript and its open work.
import { randomUUID } from "node:crypto";
import { messageOf } from "../../media/errors.ts";
import type { Json } from "../../media/json.ts";
import type { Message, Turn } from "../turns/transcript.ts";
import type { CallContext } from "./application.ts";
import type { CallOptions, SavedCall } from "./call.ts";
import { runDelegation } from "./delegation.ts";
import { withinSize } from "./history.ts";
import type { LoadedApplication } from "./load-application.ts";
import { Memory } from "./memory.ts";
import type { ModelSession, OpenModel, Prompt, ToolCall } from "./model.ts";
import type { Answer, CallEvent, CallRequest, Reply } from "./protocol.ts";
import type { AppSettings } from "./settings.ts";
import { TurnLog } from "./turn-log.ts";

const ROLE = "You answer for a voice assistant. Reply in one or two short sentences of plain speech, with no markup.";

export interface CallHost {
  settings: AppSettings;
  application: LoadedApplication;
  openModel: OpenModel;
  emit(event: CallEvent): void;
  reply(reply: Reply): void;
  save(saved: SavedCall): void;
  warn(message: string): void;
}

interface Job {
  abort: AbortController;
  confirm?: () => void;
}

const messageFrom = ({ speaker, text }: Turn): Message => ({ role: speaker, text });

export class ServedCall {
  readonly #host: CallHost;
  readonly #options: CallOptions;
  readonly #context: CallContext;
  readonly #model: ModelSession;
  readonly #memory: Memory;
  readonly #turns: TurnLog;
  readonly #warmedTools = new Map<string, Promise<void>>();
  readonly #jobs = new Map<string, Job>();
  readonly #clientCalls = new Map<string, (output: string) => void>();
  /** Between rewrites and summaries, only appended to or cut by half, so that prompts share their prefix. */
  #history: Message[];
  #summary: string | undefined;
  #rewrites = 0;
  #prefilling: AbortController | undefined;
  #state: Json | undefined;

  constructor(host: CallHost, options: CallOptions) {
    this.#host = host;
    this.#options = options;
    this.#context = { callId: options.id, shadow: options.shadow };
    this.#history = options.history ?? [];
    this.#model = host.openModel(options);
    this.#memory = new Memory(options.memory, {
      due: (text) => host.emit({ type: "announce", text }),
      changed: (memory) => {
        host.emit({ type: "memory", memory });
        this.#save();
      },
    });
    this.#turns = new TurnLog({
      settings: host.settings.turns,
      sink: options.shadow ? undefined : host.application.sink,
      context: this.#context,
      committed: (turn) => {
        host.emit({ type: "committed", turn });
        this.#append(messageFrom(turn));
      },
      warn: host.warn,
    });
    this.#warm();
  }

  handle(request: Exclude<CallRequest, { type: "close" }>): void {
    switch (request.type) {
      case "transcript":
      case "partial":
        return this.#turns.hear(request.fragment, request.type);
      case "note":
        return this.#append(request.message);
      case "rewrite":
        this.#turns.flush();
        this.#rewrites++;
        return this.#rewrite(request.history);
      case "delegate":
        return void this.#run(request.id, (job) => this.#delegate(request, job));
      case "summarise":
        return void this.#run(request.id, ({ abort }) => this.#summarise(request, abort.signal));
      case "confirm":
        return this.#jobs.get(request.id)?.confirm?.();
      case "cancel":
        return this.#jobs.get(request.id)?.abort.abort();
      case "client_result":
        return this.#clientCalls.get(request.id)?.(request.output);
      case "update": {
        const before = JSON.stringify(this.#prompt([]));
        Object.assign(this.#options, request.settings);
        if (JSON.stringify(this.#prompt([])) !== before) this.#warm();
        return;
      }
      case "save":
        this.#state = request.state;
        return this.#save();
    }
  }

  /** Resolves when the sink has had the last turn. */
  close(): Promise<void> {
    const delivered = this.#turns.close();
    for (const { abort } of this.#jobs.values()) abort.abort();
    this.#prefilling?.abort();
    this.#memory.close();
    this.#model.close();
    this.#save();
    return delivered;
  }

  #save(): void {
    if (this.#state !== undefined) this.#host.save({ state: this.#state, memory: this.#memory.snapshot() });
  }

  #append(message: Message): void {
    const grown = [...this.#history, message];
    this.#history = withinSize(grown, this.#host.settings.delegation.maxContextChars);
    if (this.#history !== grown) this.#warm();
  }

  #rewrite(history: Message[]): void {
    this.#history = withinSize(history, this.#host.settings.delegation.maxContextChars);
    this.#host.emit({ type: "rewritten", history: this.#history });
    this.#warm();
  }

  /** The summary heads the delegate's prompt too, where it outlasts the speech that it stands for. */
  async #summarise(
    { messages, maxChars }: Extract<CallRequest, { type: "summarise" }>,
    signal: AbortSignal,
  ): Promise<string> {
    const rewrites = this.#rewrites;
    const summary = await this.#model.summarise(messages, maxChars, signal);
    // It may hold a message that the client has deleted meanwhile.
    if (rewrites !== this.#rewrites || signal.aborted) return summary;
    const replaced = new Set([this.#summary, ...messages.map(({ text }) => text)]);
    const rest = this.#history.filter(({ role, text }) => role !== "system" || !replaced.has(text));
    this.#summary = summary;
    this.#rewrite([{ role: "system", text: summary }, ...rest]);
    return summary;
  }

  #warm(): void {
    const { settings, application, warn } = this.#host;
    if (!settings.delegation.warm || this.#options.clientDelegation) return;
    for (const [name, tool] of application.tools) {
      if (!(tool.effects && this.#options.shadow)) void this.#warmed(name);
    }
    this.#prefilling?.abort();
    const { signal } = (this.#prefilling = new AbortController());
    this.#model.prefill(this.#prompt([]), signal).catch((error: unknown) => {
      if (!signal.aborted) warn(`could not prefill the model: ${messageOf(error)}`);
    });
  }

  #warmed(name: string): Promise<void> {
    const warming =
      this.#warmedTools.get(name) ??
      Promise.resolve()
        .then(() => this.#host.application.tools.get(name)!.warm?.(this.#context))
        .catch(() => this.#host.warn(`could not warm the tool ${name}`));
    this.#warmedTools.set(name, warming);
    return warming;
  }

  #prompt(latest: Message[]): Prompt {
    const { settings, application } = this.#host;
    const { instructions, functions = [], effort, maxOutputTokens = Infinity } = this.#options;
    const system = [ROLE, application.instructions, instructions].filter(Boolean).join("\n\n");
    const messages = [{ role: "system" as const, text: system }, ...this.#history, ...latest];
    // A client's function cannot stand in for a tool of the server's.
    const clients = functions
      .filter(({ name }) => !application.tools.has(name))
      .map(({ name, description, parameters }) => ({ name, description, parameters }));
    return {
      messages: messages.map(({ role, text }) => ({ role, content: text })),
      tools: [...application.schemas, ...clients],
      mayCallTools: true,
      effort: effort ?? settings.delegation.effort,
      maxOutputTokens: Math.min(maxOutputTokens, settings.delegation.maxOutputTokens),
    };
  }

  async #run(id: string, work: (job: Job) => Promise<Answer | string>): Promise<void> {
    const job = { abort: new AbortController() };
    this.#jobs.set(id, job);
    try {
      this.#host.reply({ type: "reply", id, value: await work(job) });
    } catch (error) {
      this.#host.reply({ type: "reply", id, error: messageOf(error) });
    }
    this.#jobs.delete(id);
  }

  #delegate({ id, text, speculative }: Extract<CallRequest, { type: "delegate" }>, job: Job): Promise<Answer> {
    const { signal } = job.abort;
    const { facts, remember, announce } = this.#memory;
    const confirmed = new Promise<void>((resolve) => {
      job.confirm = resolve;
      signal.addEventListener("abort", () => resolve());
      if (!speculative) resolve();
    });
    // The request is usually in the transcript already, as the end of the newest turn.
    const open = this.#turns.view().map(messageFrom);
    const newest = open.at(-1);
    if (newest?.role === "user" && newest.text.endsWith(text)) newest.text = newest.text.slice(0, -text.length).trim();
    return runDelegation({
      application: this.#host.application,
      model: this.#model,
      prompt: this.#prompt([...open.filter((message) => message.text), { role: "user", text }]),
      maxToolRounds: this.#host.settings.delegation.maxToolRounds,
      context: { ...this.#context, signal, facts, remember, announce },
      confirmed,
      warmed: (name) => this.#warmed(name),
      askClient: (call) => this.#askClient(id, call, signal),
    });
  }

  #askClient(delegationId: string, call: ToolCall["function"], signal: AbortSignal): Promise<string> {
    const callId = `call_${randomUUID().replaceAll("-", "")}`;
    return new Promise<string>((resolve, reject) => {
      signal.throwIfAborted();
      signal.addEventListener("abort", () => reject(signal.reason));
      this.#clientCalls.set(callId, resolve);
      this.#host.emit({ type: "function_call", functionCall: { delegationId, callId, ...call } });
    }).finally(() => this.#clientCalls.delete(callId));
  }
}
