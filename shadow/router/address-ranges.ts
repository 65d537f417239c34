// Sets of IP ranges, and the caller's address behind proxies that are trusted to state it.
import type { IncomingMessage } from "node:http";
import { BlockList, isIP, isIPv6 } from "node:net";

export type Ranges = (address: string) => boolean;

const familyOf = (ip: string): "ipv4" | "ipv6" => (isIPv6(ip) ? "ipv6" : "ipv4");

/** `cidrs` have passed the config's schema. */
export function rangesOf(cidrs: string[]): Ranges {
  const list = new BlockList();
  for (const [ip = "", bits] of cidrs.map((range) => range.split("/"))) list.addSubnet(ip, Number(bits), familyOf(ip));
  return (address) => list.check(address, familyOf(address));
}

/** Some proxies add the port, and a dual-stack socket maps IPv4 into IPv6. */
function bareAddress(hop: string): string {
  return hop
    .trim()
    .replace(/^\[(.+)\](?::\d+)?$|^([\d.]+):\d+$/, "$1$2")
    .replace(/^::ffff:(?=\d+\.)/, "");
}

/**
 * The nearest hop that is no trusted proxy. Whatever stands further left in `x-forwarded-for` is the caller's own
 * claim. Absent if that hop is no address, so that a rule on it fails closed.
 */
export function callerAddress({ headers, socket }: IncomingMessage, trusted: Ranges): string | undefined {
  const forwarded = headers["x-forwarded-for"]?.toString().split(",") ?? [];
  const hops = [...forwarded, socket.remoteAddress ?? ""].map(bareAddress);
  const address = hops.findLast((hop) => !isIP(hop) || !trusted(hop)) ?? hops[0]!;
  return isIP(address) ? address : undefined;
}
