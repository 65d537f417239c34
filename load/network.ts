// A network simulated in user space: delay, jitter, bursts of loss and stalls, as TCP or as UDP meets them.
import { z } from "zod";
import type { Clock, Timer } from "../media/clock.ts";
import type { Random } from "../media/random.ts";
import { duration, percent } from "../media/units.ts";
import { drawMs, type Length, length, positiveDuration } from "./draw.ts";

export interface Network {
  roundTripMs: number;
  /** The mean of a further, exponentially distributed wait for each message in each direction. */
  jitterMs: number;
  /** The share of packets lost, from 0 to 1, and the mean number lost in a row. */
  loss?: { share: number; burst: number };
  stalls?: { every: number; for: Length };
  /** How much faster than true time the caller's audio clock runs, in parts per million. */
  driftPpm?: number;
}

/** An assumption, since the measurements below are between data centres and have no last mile. */
const LAST_MILE_JITTER_MS = 2;
/** Linux sends a lost segment again after the round trip and this. */
const RETRANSMIT_MS = 200;

const measured = (averageMs: number, deviationMs: number): Network => ({
  roundTripMs: averageMs,
  jitterMs: deviationMs + LAST_MILE_JITTER_MS,
});

/**
 * Ping times from AWS us-east-1 on 2020-06-05, measured by Vitor Enes and the fantoch contributors
 * (https://github.com/vitorenesduarte/fantoch, MIT licence). Each comment names the far end.
 */
export const REGIONS: Record<string, Network> = {
  "us-east": measured(10.549, 0.117), // us-east-2
  "us-west": measured(72.501, 2.425), // us-west-2
  "eu-west": measured(70.508, 0.146), // eu-west-1
  "eu-central": measured(85.629, 0.408), // eu-central-1
  "sa-east": measured(113.022, 1.915), // sa-east-1
  "ap-northeast": measured(152.425, 0.454), // ap-northeast-1
  "ap-south": measured(181.766, 0.542), // ap-south-1
  "af-south": measured(215.535, 0.392), // af-south-1
  "ap-southeast": measured(235.767, 4.843), // ap-southeast-1
};

const delay = duration.pipe(z.number().max(10_000, "expected at most 10s"));

export const networkSettings = z.strictObject({
  like: z.enum(Object.keys(REGIONS)).optional().describe("The region whose round trip and jitter it starts from."),
  roundTrip: delay.optional(),
  jitter: delay.optional().describe("The mean of a further wait for each message."),
  loss: percent.pipe(z.number().max(50, "expected at most 50%")).default(0).describe("The share of packets lost."),
  burst: z.number().min(1).max(1000).default(3).describe("The mean number of packets lost in a row."),
  stalls: z
    .strictObject({ every: positiveDuration.pipe(z.number().min(100, "expected at least 100ms")), for: length })
    .optional()
    .describe("Times when nothing passes in either direction."),
  driftPpm: z.number().min(-50_000).max(50_000).default(0).describe("How much too fast the caller's clock runs."),
});

/** A scenario's own networks add regions, or change those of the same name. */
export function networkOf(region: string, own: Record<string, z.output<typeof networkSettings>>): Network {
  if (!Object.hasOwn(own, region)) return REGIONS[region]!;
  const { like = region, roundTrip, jitter, loss, burst, stalls, driftPpm } = own[region]!;
  return {
    roundTripMs: roundTrip ?? REGIONS[like]?.roundTripMs ?? 0,
    jitterMs: jitter ?? REGIONS[like]?.jitterMs ?? 0,
    loss: { share: loss / 100, burst },
    stalls,
    driftPpm,
  };
}

const exponential = (mean: number, random: Random): number => -mean * Math.log(1 - random());

/** One direction of one connection. */
export interface Link<Item> {
  /** `sentMs` is when the item was due to leave, so that the sender's own lag is not added to the delay. */
  send(item: Item, sentMs: number): void;
  /** Drops whatever is still on its way. */
  close(): void;
}

/** The way between one caller and the target. Its two links share their stalls. */
export class Path {
  readonly #network: Network;
  readonly #clock: Clock;
  readonly #random: Random;
  /** The stall in progress, or the next. */
  readonly #stall: { fromMs: number; toMs: number };

  constructor(network: Network, clock: Clock, random: Random) {
    this.#network = network;
    this.#clock = clock;
    this.#random = random;
    this.#stall = { fromMs: clock.now(), toMs: clock.now() };
  }

  /** `deliver` is told when each item was due to arrive. A lost packet comes late, and holds up those behind it. */
  link<Item>(deliver: (item: Item, dueMs: number) => void): Link<Item> {
    const { roundTripMs, jitterMs } = this.#network;
    const isLost = this.#losses();
    const onTheWay: { item: Item; timer: Timer }[] = [];
    const arrive = (dueMs: number): void => deliver(onTheWay.shift()!.item, dueMs);
    let lastDueMs = -Infinity;
    return {
      send: (item, sentMs) => {
        const resendMs = isLost() ? roundTripMs + RETRANSMIT_MS : 0;
        const delayMs = roundTripMs / 2 + exponential(jitterMs, this.#random) + resendMs;
        lastDueMs = Math.max(lastDueMs, this.#afterStall(sentMs) + delayMs);
        onTheWay.push({ item, timer: this.#clock.at(lastDueMs, arrive) });
      },
      close() {
        for (const { timer } of onTheWay.splice(0)) timer.cancel();
      },
    };
  }

  /** One direction for packets that are not sent again: a lost one never comes, and one may overtake another. */
  datagrams<Item>(deliver: (item: Item, dueMs: number) => void): (item: Item, sentMs: number) => void {
    const { roundTripMs, jitterMs } = this.#network;
    const isLost = this.#losses();
    return (item, sentMs) => {
      if (isLost() || this.#afterStall(sentMs) > sentMs) return;
      this.#clock.at(sentMs + roundTripMs / 2 + exponential(jitterMs, this.#random), (dueMs) => deliver(item, dueMs));
    };
  }

  /** Gilbert's model: a packet's fate depends on that of the one before. */
  #losses(): () => boolean {
    const { share = 0, burst = 1 } = this.#network.loss ?? {};
    const begins = share / (1 - share) / burst;
    let losing = false;
    return () => share > 0 && (losing = this.#random() < (losing ? 1 - 1 / burst : begins));
  }

  #afterStall(timeMs: number): number {
    const { stalls } = this.#network;
    if (!stalls) return timeMs;
    const stall = this.#stall;
    while (stall.toMs <= timeMs) {
      stall.fromMs = stall.toMs + exponential(stalls.every, this.#random);
      stall.toMs = stall.fromMs + drawMs(stalls.for, this.#random);
    }
    return timeMs < stall.fromMs ? timeMs : stall.toMs;
  }
}
