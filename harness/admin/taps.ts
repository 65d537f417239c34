// Lets an application start and end the taps that do not announce themselves: RTP forks and sidebands.
import { z } from "zod";
import { rtpRequest, sidebandRequest } from "../../shadow/taps/description.ts";
import type { Refusable } from "../worker-link.ts";
import type { Workers } from "../workers.ts";
import { Reply, type AdminRoute } from "./server.ts";

const STATUS: Record<string, number> = {
  no_such_route: 404,
  already_tapped: 409,
  tap_full: 429,
  attach_failed: 502,
  tap_stopped: 503,
};

const endRequest = z.strictObject({ session: z.string().describe("the id that starting the tap returned") });

async function reply(started: Promise<Refusable<object>>): Promise<Reply | object> {
  const { done, refused } = await started;
  return refused ? Reply.error(STATUS[refused.code] ?? 400, refused.code, refused.message) : done;
}

export function tapRoutes(workers: Workers): AdminRoute[] {
  return [
    { method: "POST", path: "/api/taps/rtp", handle: ({ body }) => reply(workers.next().forkRtp(body(rtpRequest))) },
    {
      method: "POST",
      path: "/api/taps/sideband",
      handle: ({ body }) => reply(workers.next().attachSideband(body(sidebandRequest))),
    },
    {
      method: "POST",
      path: "/api/taps/end",
      async handle({ body }) {
        const ended = await workers.endTap(body(endRequest).session);
        return ended ?? Reply.error(404, "no_such_session", "no tap has that session id. It may have ended already.");
      },
    },
  ];
}
