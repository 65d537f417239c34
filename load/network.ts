// A network simulated in user space: delay and jitter, with order kept as TCP keeps it.
import type { Clock, Timer } from "../media/clock.ts";
import type { Random } from "../media/random.ts";

export interface Network {
  roundTripMs: number;
  /** The mean of a further, exponentially distributed wait for each message in each direction. */
  jitterMs: number;
}

/** An assumption, since the measurements below are between data centres and have no last mile. */
const LAST_MILE_JITTER_MS = 2;

const measured = (averageMs: number, deviationMs: number): Network => ({
  roundTripMs: averageMs,
  jitterMs: deviationMs + LAST_MILE_JITTER_MS,
});

/**
 * Ping times from AWS us-east-1 on 2020-06-05, measured by Vitor Enes and the fantoch contributors
 * (https://github.com/vitorenesduarte/fantoch, MIT licence). Each comment names the far end.
 */
export const REGIONS = {
  "us-east": measured(10.549, 0.117), // us-east-2
  "us-west": measured(72.501, 2.425), // us-west-2
  "eu-west": measured(70.508, 0.146), // eu-west-1
  "sa-east": measured(113.022, 1.915), // sa-east-1
  "ap-south": measured(181.766, 0.542), // ap-south-1
  "ap-southeast": measured(235.767, 4.843), // ap-southeast-1
} satisfies Record<string, Network>;

/** One direction of one connection. */
export interface Link<Item> {
  /** `sentMs` is when the item was due to leave, so that the sender's own lag is not added to the delay. */
  send(item: Item, sentMs: number): void;
  /** Drops whatever is still on its way. */
  close(): void;
}

/** Without a network, items are delivered at once. `deliver` is told when each was due to arrive. */
export function createLink<Item>(
  network: Network | undefined,
  clock: Clock,
  random: Random,
  deliver: (item: Item, dueMs: number) => void,
): Link<Item> {
  if (!network) return { send: deliver, close() {} };
  const onTheWay: { item: Item; timer: Timer }[] = [];
  const arrive = (dueMs: number): void => deliver(onTheWay.shift()!.item, dueMs);
  let lastDueMs = -Infinity;
  return {
    send(item, sentMs) {
      const delayMs = network.roundTripMs / 2 - network.jitterMs * Math.log(1 - random());
      lastDueMs = Math.max(lastDueMs, sentMs + delayMs);
      onTheWay.push({ item, timer: clock.at(lastDueMs, arrive) });
    },
    close() {
      for (const { timer } of onTheWay.splice(0)) timer.cancel();
    },
  };
}
