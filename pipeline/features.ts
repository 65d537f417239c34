// Feature kills, polled from a router's admin API. The media loop reads only the last answer, so an admin API that is
// slow or dead costs it nothing.
import { z } from "zod";
import type { Clock } from "../media/clock.ts";
import { messageOf } from "../media/errors.ts";
import type { Logger } from "../telemetry/log.ts";

export const adminSettings = z.strictObject({
  url: z.url({ protocol: /^https?$/ }).describe("The admin API of the router in front, such as http://127.0.0.1:9464."),
  token: z.string().min(1).describe("Its token."),
  labels: z
    .partialRecord(z.enum(["route", "shadow", "site", "transport"]), z.string())
    .default({})
    .describe("What this backend is to that router, for kills such as `feature=handoff shadow=next`."),
});

export type Feature = "delegation" | "compaction" | "handoff" | "warp" | "instant-connect";
type Labels = Readonly<Record<string, string | undefined>>;

const POLL_MS = 1000;
const answer = z.object({ kills: z.array(z.record(z.string(), z.string())) });

export class FeatureKills {
  /** Selectors, each of which names a feature. */
  kills: readonly Labels[] = [];
  readonly #labels: Labels;

  constructor(labels: Labels = {}) {
    this.#labels = labels;
  }

  allows(feature: Feature, call: Labels): boolean {
    if (this.kills.length === 0) return true;
    const subject: Labels = { ...this.#labels, ...call, feature };
    return !this.kills.some((kill) => Object.entries(kill).every(([key, value]) => subject[key] === value));
  }
}

/** Keeps `features` up to date until the returned function is called. A failed poll leaves the last answer in force. */
export function pollKills(
  { url, token }: z.output<typeof adminSettings>,
  features: FeatureKills,
  clock: Clock,
  log: Logger,
): () => void {
  let reachable = true;
  const poll = async (): Promise<void> => {
    try {
      const response = await fetch(`${url.replace(/\/$/, "")}/api/features`, {
        headers: { authorization: `Bearer ${token}` },
        signal: AbortSignal.timeout(POLL_MS),
        redirect: "error",
      });
      const body = await response.text();
      if (!response.ok) throw new Error(`status ${response.status}`);
      features.kills = answer.parse(JSON.parse(body)).kills;
      reachable = true;
    } catch (error) {
      if (reachable) log.warn({ reason: messageOf(error) }, "cannot read feature kills; the last ones stay in force");
      reachable = false;
    }
  };
  const timer = clock.every(POLL_MS, () => void poll(), clock.now());
  return () => timer.cancel();
}
