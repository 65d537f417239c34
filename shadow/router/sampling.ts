// Decides whether a session may be copied to a shadow, by the shadow's rules and its share.
import { createHash } from "node:crypto";
import type { Share } from "../policy.ts";
import type { Rules } from "./attribute-settings.ts";
import type { Attributes } from "./attributes.ts";

/**
 * A key's fixed place in [0, 100) for one shadow. It is sampled when that is below the share, so raising the share
 * keeps those already in. Changing this function would move every user: test vectors pin it.
 */
export function bucketOf(shadow: string, key: string): number {
  return (createHash("sha256").update(`${shadow}\0${key}`).digest().readUIntBE(0, 6) / 2 ** 48) * 100;
}

/** A repeated header or parameter arrives as a list. Empty when the attribute is missing. */
function valuesOf(attribute: string | undefined): string[] {
  return (attribute?.toLowerCase().split(",") ?? []).map((value) => value.trim()).filter(Boolean);
}

/** Fails closed: every rule needs its attribute, and every value of it must be allowed. */
export function rulesAllow({ include, exclude }: Rules, attributes: Attributes): boolean {
  const hold = (rules: Record<string, string[]>, listed: boolean): boolean =>
    Object.entries(rules).every(([name, list]) => {
      const values = valuesOf(attributes[name]);
      return values.length > 0 && values.every((value) => list.includes(value) === listed);
    });
  return hold(include, true) && hold(exclude, false);
}

export function inShare(shadow: string, share: Share, key: string, region: string): boolean {
  return (share.regions?.includes(region) ?? true) && bucketOf(shadow, key) < share.percent;
}
