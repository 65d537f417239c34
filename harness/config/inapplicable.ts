// The gates that a route and a shadow cannot measure together. Left on, they would pass for want of anything to count.
import type { JudgeSettings } from "../../analyzers/judge/settings.ts";
import type { Inapplicable } from "../../analyzers/judge/verdict.ts";
import { dialectOf } from "../../media/dialects/registry.ts";
import type { RouteSettings, ShadowSettings } from "../../shadow/router/settings.ts";
import { gatesHiddenBy } from "../../shadow/taps/timing.ts";

export function inapplicableTo(
  route: Pick<RouteSettings, "protocol" | "tap">,
  shadow: Pick<ShadowSettings, "protocol"> & { judge: JudgeSettings },
): Inapplicable {
  const candidate = dialectOf(shadow.protocol ?? route.protocol);
  // A tap is given production's audio, whatever its dialect.
  const compared = route.tap ? [candidate] : [dialectOf(route.protocol), candidate];
  const mute = compared.find(({ reports }) => !reports.includes("audio"));
  const noReplies = mute && `a ${mute.name} backend sends no audio`;
  return {
    ...(noReplies && { response: noReplies, unanswered: noReplies, lateFrames: noReplies }),
    ...(!candidate.reports.includes("error") && { errors: `a ${candidate.name} backend has no error messages` }),
    ...(route.tap && { gates: gatesHiddenBy(route.tap, shadow.judge.gates) }),
  };
}
