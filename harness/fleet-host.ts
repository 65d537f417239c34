// This router as a fleet sees it.
import { hostname } from "node:os";
import type { Host } from "../shadow/fleet/host.ts";
import { hashCallId } from "../telemetry/call-hash.ts";
import { eraseRecordings, listRecordings, recordingsIn } from "../telemetry/recordings/folder.ts";
import type { StatusParts } from "./admin/status.ts";
import { HOLD, type DriftWatch } from "./drift-watch.ts";
import { eraseCall, stopIn } from "./forget.ts";

type Parts = Pick<StatusParts, "live" | "controller" | "workers" | "store"> & { drift: DriftWatch; callKey: string };

export function fleetHost({ live, controller, workers, store, drift, callKey }: Parts): Host {
  const { data: folder, fleet } = live.current;
  const name = fleet?.router ?? `${hostname()}:${workers.address.port}`;
  return {
    controller,
    folder,
    query: store.query,
    apply: (policy) => workers.setPolicy(policy),
    describe() {
      const { site, hash: configHash } = live.current;
      const holds = controller.holds(HOLD);
      const places = Object.fromEntries(Object.keys(holds).map((shadow) => [shadow, workers.places(shadow)]));
      return { name, site, configHash, draining: workers.draining, places, holds };
    },
    async withdraw(hashes) {
      const { legsEnded } = await workers.endShadowing(...hashes);
      const recorded = (await listRecordings(recordingsIn(folder))).map(({ session }) => session);
      await eraseRecordings(folder, [...hashes, ...recorded.filter((id) => hashes.includes(hashCallId(callKey, id)))]);
      return legsEnded;
    },
    async forget(ids) {
      await workers.flush();
      return eraseCall(ids, { data: folder, store, stop: (known) => stopIn(workers, known) });
    },
    blessed: (shadow) => drift.refresh(shadow),
  };
}
