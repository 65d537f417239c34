// Quantities as people write them in config files and on the command line.
import { z } from "zod";

export const MIB = 2 ** 20;

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const DURATION_PART = /(\d+(?:\.\d+)?) ?(ms|s|m|h|d)/g;
const DURATION_HINT = "expected a duration with its unit, such as 500ms, 20s, 10m, 1h30m or 7d";

/** A duration such as `1h30m`, read as milliseconds. A bare number is refused, since its unit would be a guess. */
export const duration = z
  .string(DURATION_HINT)
  .regex(new RegExp(`^(?:${DURATION_PART.source} ?)+$`), DURATION_HINT)
  .transform((text) =>
    [...text.matchAll(DURATION_PART)].reduce((ms, [, amount, unit]) => ms + Number(amount) * UNIT_MS[unit!]!, 0),
  );

const PERCENT_HINT = "expected a percentage from 0 to 100";

/** `5` or `5%`, read as 5. */
export const percent = z
  .union([z.number(), z.string().regex(/^\d+(\.\d+)? ?%?$/, PERCENT_HINT)], PERCENT_HINT)
  .transform((value) => Number.parseFloat(String(value)))
  .pipe(z.number().min(0, PERCENT_HINT).max(100, PERCENT_HINT));

export interface Address {
  host: string;
  port: number;
}

const ADDRESS = /^(?:\[([\da-fA-F:.]+)\]|([\w.-]+)):(\d{1,5})$/;
const ADDRESS_HINT = "expected HOST:PORT, such as 127.0.0.1:8080 or [::1]:8080";

/** Where to listen. Port 0 takes any free port. */
export const address = z
  .string(ADDRESS_HINT)
  .regex(ADDRESS, ADDRESS_HINT)
  .transform((text): Address => {
    const [, ipv6, host, port] = ADDRESS.exec(text)!;
    return { host: ipv6 ?? host!, port: Number(port) };
  })
  .refine(({ port }) => port <= 65_535, "expected a port from 0 to 65535");

export function formatAddress({ host, port }: Address): string {
  return `${host.includes(":") ? `[${host}]` : host}:${port}`;
}

/** Matches a host that only this machine can reach. */
export const LOOPBACK = /^(localhost|127(\.\d+){3}|::1)$/;
export const WILDCARD = /^[0.:]+$/;
