// Lets the application end the shadowing of one call, or erase all that is kept of it, as when its caller withdraws consent.
import { z } from "zod";
import { hashCallId } from "../../telemetry/call-hash.ts";
import { eraseRecordings } from "../../telemetry/recordings/folder.ts";
import { forget, isSessionId, stopIn } from "../forget.ts";
import { withReason } from "./launch.ts";
import type { AdminRoute } from "./server.ts";
import type { StatusParts } from "./status.ts";

const request = withReason.extend({
  id: z.string().min(1).describe("the application's own call id, or a session id"),
});

type Parts = Pick<StatusParts, "live" | "controller" | "workers" | "store" | "fleet"> & { callKey: string };

export function callRoutes({ live, controller, workers, store, fleet, callKey }: Parts): AdminRoute[] {
  const { data } = live.current;
  const elsewhere = fleet && ((ids: string[]) => fleet.forget(ids));
  async function stop(ids: string[]): Promise<string[]> {
    const withdrawals = ids.filter((id) => !isSessionId(id)).map((callHash) => controller.withdraw(callHash));
    const [doubts, ...outcomes] = await Promise.all([stopIn(workers, ids), ...withdrawals]);
    return [...doubts, ...outcomes.flatMap(({ warnings }) => warnings)];
  }

  return [
    {
      method: "POST",
      path: "/api/forget",
      async handle({ body, actor }) {
        const { id, reason } = body(request);
        await workers.flush();
        return forget(id, { actor, reason }, { data, store, audit: controller.audit, stop, elsewhere });
      },
    },
    {
      method: "POST",
      path: "/api/end-shadowing",
      async handle({ body, actor }) {
        const { id, reason } = body(request);
        const callHash = hashCallId(callKey, id);
        const [ended, elsewhere] = await Promise.all([
          workers.endShadowing(id, callHash),
          controller.withdraw(callHash),
        ]);
        const legsEnded = ended.legsEnded + elsewhere.legsEnded;
        await eraseRecordings(data, [id, callHash]);
        controller.audit.record({
          actor,
          reason,
          action: "end_shadowing",
          text: `call ${callHash}: legs ended: ${legsEnded}`,
        });
        return { ...elsewhere, ...ended, legsEnded };
      },
    },
  ];
}
