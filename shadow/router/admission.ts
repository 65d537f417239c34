// Says which sessions a shadow may have now: by the controller's policy, for as long as its lease runs.
import { LEASE_MS, matches, type Policy, type Selector, type Share } from "../policy.ts";
import type { Attributes } from "./attributes.ts";
import { inShare, rulesAllow } from "./sampling.ts";
import type { ShadowSettings } from "./settings.ts";
import { shadowUrl } from "./targets.ts";

/** A session as rules and kills see it. Its values are the caller's own, not the bounded labels. */
export interface Subject {
  selector: Selector & { site: string };
  attributes: Attributes;
  samplingKey: string;
  callHash: string;
}

/** Why a shadow may not have a session, even one that it already has. */
type Bar = "no_controller" | "killed" | "off" | "rule";

export type Decision = "sampled" | Bar | "site" | "share" | "overload";

export class Admission {
  overloaded = false;
  #policy: Policy = { shares: {}, kills: [] };
  #withdrawn = new Set<string>();
  #leaseEndsMs = -Infinity;

  setPolicy(policy: Policy, nowMs: number): void {
    this.#policy = policy;
    this.#withdrawn = new Set(policy.withdrawn);
    this.renew(nowMs);
  }

  renew(nowMs: number): void {
    this.#leaseEndsMs = nowMs + LEASE_MS;
  }

  leased(nowMs: number): boolean {
    return nowMs < this.#leaseEndsMs && !this.#policy.lapsed;
  }

  shareOf(shadow: string): Share | undefined {
    return Object.hasOwn(this.#policy.shares, shadow) ? this.#policy.shares[shadow] : undefined;
  }

  withdrew(callHash: string): boolean {
    return this.#withdrawn.has(callHash);
  }

  killed(selector: Selector): boolean {
    return this.#policy.kills.some((kill) => matches(kill, selector));
  }

  killsOf(...features: string[]): Selector[] {
    return this.#policy.kills.filter(({ feature = "" }) => features.includes(feature));
  }

  /** The engines on which a leg with this selector would be ended. */
  barredEngines(selector: Selector): string[] {
    const { kills } = this.#policy;
    return kills.flatMap((kill) =>
      kill.engine && matches(kill, { ...selector, engine: kill.engine }) ? kill.engine : [],
    );
  }

  bar(shadow: ShadowSettings, subject: Subject, engine: string | undefined, nowMs: number): Bar | undefined {
    if (!this.leased(nowMs)) return "no_controller";
    const leg = { ...subject.selector, shadow: shadow.name, engine };
    // A leg that is not measured has no purpose.
    if (this.killed(leg) || this.killed({ ...leg, feature: "measure" })) return "killed";
    if (!this.shareOf(shadow.name)?.percent) return "off";
    return rulesAllow(shadow, subject.attributes) && !this.withdrew(subject.callHash) ? undefined : "rule";
  }

  decide(shadow: ShadowSettings, subject: Subject, nowMs: number): Decision {
    const { site, region = "" } = subject.selector;
    const bar = this.bar(shadow, subject, undefined, nowMs);
    if (bar) return bar;
    if (shadowUrl(shadow, site) === undefined) return "site";
    if (!inShare(shadow.name, this.shareOf(shadow.name)!, subject.samplingKey, region)) return "share";
    return this.overloaded ? "overload" : "sampled";
  }
}
