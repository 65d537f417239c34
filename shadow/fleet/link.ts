// Messages to and from the other routers. Each is signed with its sender's description, which keeps the roster.
import { InputError, messageOf } from "../../media/errors.ts";
import type { Logger } from "../../telemetry/log.ts";
import { ALL, type Answer, type Body, type Message } from "./messages.ts";
import { Nats } from "./nats.ts";
import { Roster, type Member } from "./roster.ts";
import type { FleetSettings } from "./settings.ts";

export class Link {
  readonly nats: Nats<Message, Answer>;
  readonly roster: Roster;
  readonly #self: () => Member;
  readonly #log: Logger;

  constructor(settings: FleetSettings, self: () => Member, log: Logger) {
    this.nats = new Nats(settings, log);
    this.roster = new Roster(settings.lease);
    this.#self = self;
    this.#log = log;
  }

  /** What `handle` gives, if anything, is the answer. So is an `InputError` that it throws. */
  open(handle: (message: Message) => unknown): void {
    void this.nats.run([ALL, this.#self().id], async (message) => {
      this.roster.heard(message.from);
      try {
        const result = await handle(message);
        return result === undefined ? undefined : { from: this.#self(), result };
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        return { from: this.#self(), refused: { code: error.code, message: error.message } };
      }
    });
  }

  publish(body: Body): void {
    this.nats.publish(ALL, { ...body, from: this.#self() });
  }

  /** The first answer. Absent if none came in time. */
  async ask(to: string, body: Body, timeoutMs?: number): Promise<Answer | undefined> {
    try {
      return await this.nats.ask(to, { ...body, from: this.#self() }, timeoutMs);
    } catch (error) {
      this.#log.debug({ kind: body.kind, cause: messageOf(error) }, "a router did not answer");
      return undefined;
    }
  }

  /** The answers by router id, once each router that may be shadowing has answered or time is up. */
  async askAll(body: Body): Promise<Map<string, Answer>> {
    const awaited = this.roster.shadowing();
    const answers = new Map<string, Answer>();
    if (awaited.length === 0) return (this.publish(body), answers);
    try {
      for await (const answer of this.nats.askAll(ALL, { ...body, from: this.#self() })) {
        this.roster.heard(answer.from);
        if (answer.result) answers.set(answer.from.id, answer);
        if (awaited.every(({ id }) => answers.has(id))) break;
      }
    } catch (error) {
      this.#log.warn({ cause: messageOf(error) }, "a change did not reach the other routers");
    }
    return answers;
  }
}
