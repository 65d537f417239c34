// Lets the application end the shadowing of one call and erase its recordings, as when its caller withdraws consent.
import { z } from "zod";
import type { Controller } from "../../shadow/launch/controller.ts";
import { hashCallId } from "../../telemetry/call-hash.ts";
import { eraseRecordings } from "../../telemetry/recordings/folder.ts";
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
): AdminRoute[] {
  return [
    {
      method: "POST",
      path: "/api/end-shadowing",
      async handle({ body, actor }) {
        const { id, reason } = body(request);
        const callHash = hashCallId(callKey, id);
        const [ended] = await Promise.all([workers.endShadowing(id, callHash), controller.withdraw(callHash)]);
        await eraseRecordings(dataFolder, [id, callHash]);
        controller.audit.record({
          actor,
          reason,
          action: "end_shadowing",
          text: `call ${callHash}: legs ended: ${ended.legsEnded}`,
        });
        return ended;
      },
    },
  ];
}
