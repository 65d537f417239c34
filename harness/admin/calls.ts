// Lets the application end the shadowing of one call, or erase all that is kept of it, as when its caller withdraws consent.
import { z } from "zod";
import type { Controller } from "../../shadow/launch/controller.ts";
import { hashCallId } from "../../telemetry/call-hash.ts";
import { eraseRecordings } from "../../telemetry/recordings/folder.ts";
import type { Store } from "../../telemetry/store/store.ts";
import { forget, isSessionId } from "../forget.ts";
import type { Workers } from "../workers.ts";
import { withReason } from "./launch.ts";
import type { AdminRoute } from "./server.ts";

const request = withReason.extend({
  id: z.string().min(1).describe("the application's own call id, or a session id"),
});

export function callRoutes(
  workers: Workers,
  controller: Controller,
  callKey: string,
  dataFolder: string,
  store: Store,
): AdminRoute[] {
  async function stop(ids: string[]): Promise<string[]> {
    const withdrawals = ids.filter((id) => !isSessionId(id)).map((callHash) => controller.withdraw(callHash));
    const [{ unconfirmed }, ...outcomes] = await Promise.all([workers.endShadowing(...ids), ...withdrawals]);
    const routers = outcomes.flatMap((outcome) => outcome.routers ?? []).filter(({ confirmed }) => !confirmed);
    const silent = [...(unconfirmed > 0 ? ["A media worker"] : []), ...routers.map(({ name }) => `Router ${name}`)];
    const doubts = silent.map((who) => `${who} did not confirm, and may still hold a recording. Try again.`);
    return [...new Set([...doubts, ...outcomes.flatMap(({ warnings }) => warnings)])];
  }

  return [
    {
      method: "POST",
      path: "/api/forget",
      async handle({ body, actor }) {
        const { id, reason } = body(request);
        await workers.flush();
        return forget(id, { actor, reason }, { data: dataFolder, store, audit: controller.audit, stop });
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
        await eraseRecordings(dataFolder, [id, callHash]);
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
