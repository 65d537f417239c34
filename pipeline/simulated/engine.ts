// An engine for load and drills. It hears and speaks real audio, but its compute time comes from a cost model.
import type { Clock } from "../../media/clock.ts";
import { tokensOf, type EngineEvent, type EngineSession, type StartEngine } from "../engine.ts";
import type { FaultSet } from "../faults.ts";
import { Dialogue, type DialogueState } from "./dialogue.ts";
import type { SimulatedSettings } from "./settings.ts";
import { Slots } from "./slots.ts";

/** An overloaded instance falls no further behind than this, which bounds the frames that calls hold. */
const MAX_QUEUE_MS = 10_000;

export function simulatedEngine(settings: SimulatedSettings, faults: FaultSet, clock: Clock): StartEngine {
  return (name) => {
    const batch = new Slots(settings.batchCapacity);
    const loadedAtMs = clock.now() + settings.startTime;
    return {
      config: { engine: "simulated", ...settings },
      get state() {
        return clock.now() < loadedAtMs ? "loading" : "ready";
      },
      close() {},
      open(call, emit): EngineSession {
        const cost = { queueMs: 0, inferenceMs: 0, encodeMs: 0 };
        let tokens = 0;
        let readyAtMs = loadedAtMs;
        let live = false;
        const count = (event: EngineEvent): void => {
          if (event.type === "entry") tokens += tokensOf(event.entry);
          if (event.type === "entry" && event.entry.role === "user") faults.leak("turn");
          emit(event);
        };
        const dialogue = new Dialogue(call, settings, count, () => faults.delayMs("reply", name, call.region));
        return {
          cost,
          get ready() {
            return clock.now() >= readyAtMs;
          },
          get busy() {
            return dialogue.hearsSound;
          },
          get contextUsed() {
            return Math.min(1, tokens / settings.contextLimit);
          },
          prefill(entries) {
            const added = entries.reduce((sum, entry) => sum + tokensOf(entry), 0);
            tokens += added;
            readyAtMs = Math.max(readyAtMs, clock.now()) + added * settings.prefillPerToken;
          },
          takeOver(state) {
            live = true;
            if (state !== undefined) dialogue.state = state as DialogueState;
          },
          snapshot: () => structuredClone(dialogue.state),
          step(input, atMs) {
            const waitMs = batch.take(clock.now(), settings.stepTime, MAX_QUEUE_MS);
            cost.queueMs = waitMs + faults.delayMs("queue", name, call.region) + faults.agingMs(atMs);
            cost.inferenceMs = settings.stepTime + faults.delayMs("inference", name, call.region);
            cost.encodeMs = faults.delayMs("encode", name, call.region);
            dialogue.hear(input, atMs);
            if (atMs % 1000 === 0) faults.leak("second");
            if (atMs % 1000 === 0 && !dialogue.hearsSound && !dialogue.state.playing) faults.leak("silence");
            return live ? dialogue.speak() : undefined;
          },
          tell: (input) => dialogue.tell(input),
          close: () => faults.leak("session"),
        };
      },
    };
  };
}
