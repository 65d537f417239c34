// The admin routes of launch control: ramps, kills, and the features that backends ask about.
import { z } from "zod";
import { InputError } from "../../media/errors.ts";
import { VERBS } from "../../shadow/launch/candidates.ts";
import type { Controller } from "../../shadow/launch/controller.ts";
import { selectorSchema } from "../../shadow/launch/kills.ts";
import type { Commands } from "../../shadow/launch/ports.ts";
import { parseSelector } from "../../shadow/launch/selector-text.ts";
import type { ShadowStatus } from "../../shadow/launch/status.ts";
import { matches } from "../../shadow/policy.ts";
import type { AdminRoute } from "./server.ts";

export const withReason = z.strictObject({ reason: z.string().max(1000).optional() });
const withSelector = withReason.extend({
  selector: selectorSchema.describe("{} for all, or pairs that must all match"),
});

/** `leader` is the controller itself, or in a fleet the way to whichever leads. */
export function launchRoutes(controller: Controller, leader: Commands): AdminRoute[] {
  const switches = (["kill", "restore"] as const).map((verb): AdminRoute => ({
    method: "POST",
    path: `/api/${verb}`,
    handle: ({ body, actor }) => {
      const { selector, reason } = body(withSelector);
      return verb === "kill"
        ? controller.kill(selector, { actor, reason })
        : leader.restore(selector, { actor, reason });
    },
  }));
  const verbs = VERBS.map((verb): AdminRoute => ({
    method: "POST",
    path: `/api/shadows/:shadow/${verb}`,
    handle: ({ params, body, actor }) => leader.command(params.shadow!, verb, { actor, ...body(withReason) }),
  }));
  return [
    ...switches,
    ...verbs,
    { method: "GET", path: "/api/shadows/:shadow", handle: ({ params }) => leader.shadow(params.shadow!) },
    {
      method: "GET",
      path: "/api/shadows/:shadow/verdict",
      handle: async ({ params }) => verdictOf(await leader.shadow(params.shadow!)),
    },
    {
      method: "GET",
      path: "/api/shadows/:shadow/estimate",
      handle: ({ params }) => leader.estimate(params.shadow!),
    },
    { method: "GET", path: "/api/features", handle: ({ query }) => featuresFor(controller, query) },
  ];
}

/** One word for a deployment tool to branch on. A ramp passes only once its last step has. */
function verdictOf({ name, mode, launch, verdict, harm }: ShadowStatus): object {
  if (launch) {
    const { result, phase, id, text, waitingFor } = launch;
    return { shadow: name, result, phase, launch: id, text: [text, ...waitingFor].join(" ") };
  }
  if (mode === "ramp") return { shadow: name, result: "undecided", phase: "idle", text: "No launch has been started." };
  const result = harm?.harmed ? "fail" : (verdict?.state ?? "undecided");
  const text = (harm?.reasons[0] ?? verdict?.reasons[0])?.text ?? "Nothing is being copied.";
  return { shadow: name, result, phase: "fixed", text };
}

function featuresFor(controller: Controller, query: URLSearchParams): object {
  if (query.has("feature")) throw new InputError("bad_selector", "leave out `feature`: the answer lists them all.");
  const asker = parseSelector([...query].filter(([, value]) => value).map((pair) => pair.join("=")));
  const kills = controller.kills().flatMap(({ selector }) => (selector.feature ? [selector] : []));
  const off = kills.filter((kill) => matches(kill, { ...asker, feature: kill.feature }));
  return { off: [...new Set(off.map(({ feature }) => feature))], kills };
}
