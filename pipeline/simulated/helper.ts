// Stands in for the application server when there is none: a simulated helper service that every reply waits for,
// summaries that keep the end of the text, and saved calls in memory.
import type { Clock } from "../../media/clock.ts";
import type { App, Delegation, Outcome, SavedCall } from "../app/call.ts";
import type { FaultSet } from "../faults.ts";
import type { SimulatedSettings } from "./settings.ts";
import { Slots } from "./slots.ts";

const MAX_SAVED_CALLS = 1000;
const MAX_WAIT_MS = 30_000;

export function simulatedHelper(settings: SimulatedSettings, faults: FaultSet, clock: Clock): App {
  const workers = new Slots(settings.helperWorkers);
  const saved = new Map<string, SavedCall>();
  let requests = 0;

  function delegate(open: Set<Delegation>): Delegation {
    const inferenceMs = settings.helperTime;
    const routingMs = workers.take(clock.now(), inferenceMs, MAX_WAIT_MS) + faults.helperWaitMs();
    const timing = { totalMs: routingMs + inferenceMs, routingMs, inferenceMs };
    let resolve: (outcome: Outcome) => void;
    const finish = (outcome: Outcome): void => {
      timer.cancel();
      open.delete(delegation);
      resolve(outcome);
    };
    const timer = clock.after(timing.totalMs, () => finish({ status: "answered", text: "Done.", timing }));
    const delegation: Delegation = {
      id: `request_${++requests}`,
      outcome: new Promise((settle) => (resolve = settle)),
      confirm() {},
      cancel: () => finish({ status: "stale" }),
    };
    open.add(delegation);
    return delegation;
  }

  return {
    pid: undefined,
    open({ id, shadow }) {
      const open = new Set<Delegation>();
      return {
        transcript() {},
        partial() {},
        note() {},
        rewrite() {},
        update() {},
        clientResult: () => false,
        delegate: () => delegate(open),
        summarise: async (messages, maxChars) =>
          messages
            .map(({ text }) => text)
            .join(" ")
            .slice(-maxChars),
        save(state) {
          if (shadow) return;
          saved.delete(id);
          saved.set(id, { state, memory: { facts: {}, announcements: [] } });
          if (saved.size > MAX_SAVED_CALLS) saved.delete(saved.keys().next().value!);
        },
        close() {
          for (const delegation of open) delegation.cancel();
        },
      };
    },
    load: async (callId) => saved.get(callId),
    close: async () => saved.clear(),
  };
}
