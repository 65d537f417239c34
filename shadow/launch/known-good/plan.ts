// The regional plan: whether the sessions that a step would copy fit each region's capacity, and stay near home.
import type { ShadowSettings } from "../../router/settings.ts";
import { shadowUrl } from "../../router/targets.ts";
import { peakOf, sampledPeak } from "../estimate.ts";
import type { Step } from "../settings.ts";
import type { PastSession } from "../traffic.ts";
import type { KnownGoodSettings } from "./settings.ts";

const OTHER = "other";

export interface PlanInput {
  shadow: ShadowSettings & { knownGood: KnownGoodSettings };
  /** Where the router runs. */
  site: string;
  step: Pick<Step, "percent" | "regions">;
  sessions: PastSession[];
}

export interface RegionPlan {
  region: string;
  /** Shadow sessions at once. Absent when the region's traffic is neither seen nor stated. */
  expected?: number;
  capacity?: number;
  problems: string[];
}

function isCopied(region: string, { shadow, step }: PlanInput): boolean {
  const { region: included } = shadow.include;
  const { region: excluded } = shadow.exclude;
  if (excluded && (region === "" || excluded.includes(region))) return false;
  return (included?.includes(region) ?? true) && (step.regions?.some((it) => it.toLowerCase() === region) ?? true);
}

/** One row for each region that the step copies. Without a plan there are none. */
export function checkPlan(input: PlanInput): RegionPlan[] {
  const { shadow, step, sessions } = input;
  const plan = new Map(Object.entries(shadow.knownGood.regions));
  if (plan.size === 0 || step.percent === 0 || shadowUrl(shadow, input.site) === undefined) return [];
  const oneUrl = typeof shadow.url === "string";
  const siteFor = (routerSite: string = input.site): string => (oneUrl && shadow.knownGood.site) || routerSite;

  const seen = new Map<string, PastSession[]>();
  for (const region of plan.keys()) if (isCopied(region, input)) seen.set(region, []);
  for (const session of sessions) {
    const region = session.labels.region.toLowerCase();
    if (!isCopied(region, input)) continue;
    const row = plan.has(region) || (region !== "" && !plan.has(OTHER)) ? region : OTHER;
    if (!seen.has(row)) seen.set(row, []);
    seen.get(row)!.push(session);
  }

  return [...seen].map(([region, own]): RegionPlan => {
    const planned = plan.get(region);
    const peaks = [planned?.peakSessions, own.length > 0 ? peakOf(own) : undefined].filter((it) => it !== undefined);
    if (peaks.length === 0) return { region, capacity: planned?.capacity, problems: [] };
    const expected = Math.min(sampledPeak(Math.max(...peaks), step.percent), shadow.maxSessions ?? Infinity);
    if (!planned) {
      const fix = "Add it to `knownGood.regions`, or leave it out of the step.";
      const whose = region === OTHER ? `Sessions without a region count as "${OTHER}", which` : `Region ${region}`;
      return { region, expected, problems: [`${whose} has no stated capacity. ${fix}`] };
    }
    // With a URL for each site, calls that other routers take go elsewhere.
    const used = own.length === 0 && oneUrl ? [siteFor()] : own.map(({ labels }) => siteFor(labels.site));
    const { capacity, sites = region === OTHER ? used : [region] } = planned;
    const distant = expected > 0 && used.find((site) => !sites.includes(site));
    const problems = [
      expected > capacity &&
        `At ${step.percent}%, ${region} would send ${expected} sessions at once; its capacity is ${capacity}.`,
      distant && `Sessions from ${region} would go to the distant site ${distant}; near it: ${sites.join(", ")}.`,
    ];
    return { region, expected, capacity, problems: problems.filter((text) => typeof text === "string") };
  });
}
