// Keeps a number of simulated callers talking to a target for a time, and sums up what they heard.
import { randomBytes } from "node:crypto";
import { setMaxListeners } from "node:events";
import { systemClock as clock } from "../media/clock.ts";
import { dialectOf } from "../media/dialects/registry.ts";
import { seeded } from "../media/random.ts";
import { SessionMeter } from "../telemetry/meters/session.ts";
import { meterSettings } from "../telemetry/meters/settings.ts";
import type { RecordSink } from "../telemetry/records.ts";
import { Call, type CallOutcome } from "./call.ts";
import { REGIONS } from "./network.ts";
import type { LoadSettings } from "./settings.ts";
import { type LoadSummary, Tally } from "./tally.ts";
import { prepareRepertoire, type Repertoire } from "./utterances.ts";
import { connectWebSocket } from "./websocket.ts";

/** A caller whose call failed waits this long before the next, so that a broken target is not hammered. */
const REDIAL_MS = 1000;
const METERS = meterSettings.parse({});

export interface LoadOptions {
  /** Gets every record, measured where the callers are. Their route is `load`. */
  sink?: RecordSink;
  /** Ends the run early: the callers hang up, and the summary is still given. */
  signal?: AbortSignal;
  /** From `prepareRepertoire`, to do that work ahead of the run or once for several. */
  repertoire?: Repertoire;
}

/** Resolves once every call has ended. It ends early if the target fails every caller before it has served any. */
export async function runLoad(settings: LoadSettings, options: LoadOptions = {}): Promise<LoadSummary> {
  const { regions, sources, sessions } = settings;
  const dialect = dialectOf(settings.protocol);
  const repertoire = options.repertoire ?? prepareRepertoire(dialect, settings.audio);
  const url = new URL(settings.url);
  if (url.pathname === "/") url.pathname = dialect.defaultPath;
  const tally = new Tally(options.sink);
  const calls = new Set<Call>();
  const over = new AbortController();
  setMaxListeners(sessions, over.signal);

  function stop(): void {
    over.abort();
    for (const call of calls) call.hangUp();
  }

  /** Resolves early when the run is over. */
  function pause(delayMs: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        timer.cancel();
        over.signal.removeEventListener("abort", wake);
        resolve();
      };
      const timer = clock.after(delayMs, wake);
      over.signal.addEventListener("abort", wake);
    });
  }

  function placeCall(slot: number, seed: number): Promise<CallOutcome> {
    const session = randomBytes(8).toString("hex");
    const region = regions[slot % regions.length];
    // Sources change once for each round of regions, so that the two are independent.
    const source = sources[Math.floor(slot / (regions.length || 1)) % sources.length]!;
    const ours = { ...(region && { "x-client-region": region }), "x-client-source": source, "x-call-id": session };
    const headers = { ...ours, ...settings.headers };
    const labels = { route: "load", site: "", region: region ?? "", source, transport: "websocket", configHash: "" };
    const start = { at: Date.now(), nowMs: clock.now() };
    const meter = new SessionMeter({ session, labels, callHash: "", ...start, settings: METERS, sink: tally });
    const network = region && REGIONS[region];

    return new Promise((resolve) => {
      const limit = settings.sessionLength ? clock.after(settings.sessionLength, () => call.hangUp()) : undefined;
      const ended = (outcome: CallOutcome): void => {
        limit?.cancel();
        calls.delete(call);
        resolve(outcome);
      };
      const lag = (lagMs: number): void => tally.lag.add(lagMs);
      const turns = settings.turns ?? Infinity;
      const call: Call = new Call(
        { dialect, repertoire, turns, clock, random: seeded(seed), meter, lag, ended },
        (own) => connectWebSocket(own, { url, headers, binary: dialect.binary, network, clock, random: seeded(~seed) }),
      );
      calls.add(call);
    });
  }

  /** A line has seeds of its own, so its calls do not depend on when other lines' calls end. */
  async function keepBusy(line: number, firstSlot: number, lineSeed: number): Promise<void> {
    const seeds = seeded(lineSeed);
    await pause((Math.min(settings.rampUp, settings.duration / 2) * line) / sessions);
    for (let slot = firstSlot; !over.signal.aborted; slot++) {
      const outcome = await placeCall(slot, seeds() * 2 ** 32);
      tally.outcome(outcome);
      if (!outcome.failure) continue;
      if (tally.sessions.ready === 0 && tally.sessions.failed >= sessions && calls.size === 0) stop();
      if (!over.signal.aborted) await pause(REDIAL_MS);
    }
  }

  // Slots give regions and sources. Taken in order, they would pair each region with one engine of a round-robin pool.
  const random = seeded(settings.seed);
  const shuffled = Array.from({ length: sessions }, (_, slot) => ({ slot, draw: random() })).toSorted(
    (a, b) => a.draw - b.draw,
  );
  const lines = shuffled.map(({ slot }, line) => keepBusy(line, slot, random() * 2 ** 32));
  const deadline = clock.after(settings.duration, stop);
  options.signal?.addEventListener("abort", stop);
  if (options.signal?.aborted) stop();
  try {
    await Promise.all(lines);
  } finally {
    stop();
    deadline.cancel();
    options.signal?.removeEventListener("abort", stop);
  }
  return tally.summary();
}
