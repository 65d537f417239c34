// Answers a shadow's client delegations with what the application told the primary, or with a stand-in.
// A delegation carries no task text, so two count as the same when they are opened at about the same time.
import type { ClientEvent } from "../dialect.ts";
import { BoundedList } from "./bounded-list.ts";
import type { GuardPort } from "./port.ts";

/** How long the shadow's delegation waits for one of the primary's, and then for that one's first reply. */
const MATCH_WAIT_MS = 3000;
const REPLY_WAIT_MS = 15_000;
/** How long the primary's delegation, and the replies to it, wait for a slower shadow. */
const SHADOW_WAIT_MS = 10_000;

const STAND_IN = "That cannot be looked up right now.";

type Reply = Extract<ClientEvent, { kind: "context" }>;

interface Pair {
  primaryId?: string;
  shadowId?: string;
  atMs: number;
  answered: boolean;
}

export class DelegationRelay {
  readonly #send: (reply: Reply) => void;
  readonly #port: GuardPort;
  readonly #pairs = new BoundedList<Pair>((pair) => this.#giveUp(pair));
  readonly #earlyReplies = new BoundedList<Reply>(() => this.#port.dropped("overflow"));

  constructor(send: (reply: Reply) => void, port: GuardPort) {
    this.#send = send;
    this.#port = port;
  }

  primaryDelegated(primaryId: string, atMs: number): void {
    const waiting = this.#pairs.takeFirst((pair) => pair.primaryId === undefined);
    this.#pairs.add({ atMs, answered: false, ...waiting, primaryId });
  }

  shadowDelegated(shadowId: string, atMs: number): void {
    const waiting = this.#pairs.takeFirst((pair) => pair.shadowId === undefined);
    const pair = { answered: false, ...waiting, atMs, shadowId };
    for (const reply of this.#takeReplies(pair)) this.#relay(pair, reply);
    this.#pairs.add(pair);
  }

  /** Takes a reply that quotes one of the primary's delegations. */
  replied(reply: Reply): void {
    const pair = this.#pairs.find(({ primaryId }) => primaryId === reply.delegationId);
    if (!pair) this.#port.dropped("production_id");
    else if (pair.shadowId === undefined) this.#earlyReplies.add(reply);
    else this.#relay(pair, reply);
  }

  tick(nowMs: number): void {
    const unpaired = this.#pairs.takeAll(
      ({ primaryId, shadowId, atMs }) =>
        (primaryId === undefined && nowMs - atMs >= MATCH_WAIT_MS) ||
        (shadowId === undefined && nowMs - atMs >= SHADOW_WAIT_MS),
    );
    for (const pair of unpaired) this.#giveUp(pair);
    const overdue = this.#pairs.find((pair) => !pair.answered && nowMs - pair.atMs >= REPLY_WAIT_MS);
    if (overdue) this.#giveUp(overdue);
  }

  #takeReplies({ primaryId }: Pair): Reply[] {
    return this.#earlyReplies.takeAll((reply) => reply.delegationId === primaryId);
  }

  #relay(pair: Pair, reply: Reply, standIn = false): void {
    this.#send({ ...reply, delegationId: pair.shadowId });
    if (!pair.answered) this.#port.toolAnswered("delegation", standIn);
    pair.answered = true;
  }

  #giveUp(pair: Pair): void {
    this.#takeReplies(pair).forEach(() => this.#port.dropped("production_id"));
    if (pair.shadowId === undefined || pair.answered) return;
    this.#relay(pair, { kind: "context", channel: "commentary", text: STAND_IN }, true);
  }
}
