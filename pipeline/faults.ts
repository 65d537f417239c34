// Faults that can be injected while the pipeline runs, for drills and tests.
import { z } from "zod";
import type { JsonObject } from "../media/json.ts";
import { duration } from "../media/units.ts";

const MAX_DELAY_MS = 60_000;
const delay = duration.refine((ms) => ms <= MAX_DELAY_MS, "expected at most 1m");
const engines = z.array(z.string()).optional().describe("The engines that have the fault. Default: all.");
const region = z.string().optional().describe("Only calls with this x-client-region. Default: all.");

const leakUnit = z.enum(["session", "turn", "second", "silence"]);
const MAX_LEAKED_KIB = 2 ** 20;

const fault = z.discriminatedUnion("kind", [
  z
    .strictObject({
      kind: z.literal("slow"),
      engines,
      region,
      reply: delay.optional().describe("Added before each reply."),
      queue: delay.optional().describe("Added to each frame's wait for the engine."),
      inference: delay.optional().describe("Added to each frame's step."),
      encode: delay.optional().describe("Added to each frame's encoding."),
    })
    .describe("A simulated engine, or a region, is slow."),
  z
    .strictObject({
      kind: z.literal("refuse"),
      engines,
      region,
      status: z.int().min(400).max(599).default(503).describe("The HTTP status of the refusal."),
    })
    .describe("New connections are refused."),
  z.strictObject({ kind: z.literal("die"), engines }).describe("Engines are dead until the fault is cleared."),
  z
    .strictObject({ kind: z.literal("saturate"), delay: delay.describe("The wait for a free worker.") })
    .describe("The simulated helper service, which every reply waits for, is saturated."),
  z
    .strictObject({
      kind: z.literal("config"),
      engines,
      set: z.record(z.string(), z.json()).describe("Laid over the config that the engines report."),
    })
    .describe("Engines run another config."),
  z
    .strictObject({ kind: z.literal("leak"), per: leakUnit, kib: z.int().min(1).max(65_536) })
    .describe("A simulated engine keeps so much memory for each session, turn, second of audio or second of silence."),
  z
    .strictObject({ kind: z.literal("aging"), queue: delay.describe("Added for each minute of the call's audio.") })
    .describe("A call's frames wait longer for a simulated engine as the call grows older."),
  z
    .strictObject({ kind: z.literal("unsaved"), time: delay.describe("How long one save takes.") })
    .describe("The calls' states are saved one at a time, and slowly."),
  z
    .strictObject({ kind: z.literal("close_race"), within: delay.describe("From the start of the connection.") })
    .describe("A call that is closed this early loses its socket, with no close handshake."),
  z.strictObject({ kind: z.literal("amnesia") }).describe("A call that reconnects is accepted, without its state."),
]);

export const faults = z.array(fault).max(100);
export type Fault = z.output<typeof fault>;
type FaultOf<Kind> = Extract<Fault, { kind: Kind }>;

const applies = (scope: { engines?: string[]; region?: string }, engine: string, region?: string): boolean =>
  (scope.engines?.includes(engine) ?? true) && (scope.region === undefined || scope.region === region);

/** The faults in force. It is asked on every frame, so the questions that a frame asks allocate nothing. */
export class FaultSet {
  list: readonly Fault[];
  readonly #leaked: Buffer[] = [];
  #leakedKib = 0;

  constructor(list: readonly Fault[]) {
    this.list = list;
  }

  delayMs(stage: "reply" | "queue" | "inference" | "encode", engine: string, region: string): number {
    let totalMs = 0;
    for (const each of this.list) {
      if (each.kind === "slow" && applies(each, engine, region)) totalMs += each[stage] ?? 0;
    }
    return totalMs;
  }

  agingMs(ageMs: number): number {
    let totalMs = 0;
    for (const each of this.list) if (each.kind === "aging") totalMs += (each.queue * ageMs) / 60_000;
    return Math.min(totalMs, MAX_DELAY_MS);
  }

  /** One more of the unit has passed. What leaks is written to, so that it is resident, and is never given back. */
  leak(per: z.output<typeof leakUnit>): void {
    for (const each of this.list) {
      if (each.kind !== "leak" || each.per !== per || this.#leakedKib >= MAX_LEAKED_KIB) continue;
      this.#leakedKib += each.kib;
      this.#leaked.push(Buffer.alloc(each.kib * 1024, 1));
    }
  }

  isDead(engine: string): boolean {
    for (const each of this.list) if (each.kind === "die" && applies(each, engine)) return true;
    return false;
  }

  refusalStatus(engine: string, region: string): number | undefined {
    return this.#all("refuse").find((each) => applies(each, engine, region))?.status;
  }

  helperWaitMs(): number {
    return this.#all("saturate").reduce((totalMs, each) => totalMs + each.delay, 0);
  }

  saveTimeMs(): number {
    return this.#all("unsaved").reduce((totalMs, each) => totalMs + each.time, 0);
  }

  racesWithClose(ageMs: number): boolean {
    return this.#all("close_race").some(({ within }) => ageMs < within);
  }

  forgetsCalls(): boolean {
    return this.#all("amnesia").length > 0;
  }

  changedConfig(engine: string): JsonObject {
    return Object.assign({}, ...this.#all("config").map((each) => (applies(each, engine) ? each.set : {})));
  }

  #all<Kind extends Fault["kind"]>(kind: Kind): FaultOf<Kind>[] {
    return this.list.filter((each): each is FaultOf<Kind> => each.kind === kind);
  }
}
