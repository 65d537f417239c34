// Says whose token a request carries, and what its holder may do.
import { createHash, timingSafeEqual } from "node:crypto";
import type { AdminSettings } from "./settings.ts";

export interface Holder {
  /** Absent for the data folder's own token. */
  name?: string;
  role: "operator" | "viewer";
}

const digest = (token: string): Buffer => createHash("sha256").update(token).digest();

export function tokenChecker(
  own: string,
  named: AdminSettings["tokens"],
): (authorization: string) => Holder | undefined {
  const known: [Buffer, Holder][] = [
    [digest(own), { role: "operator" }],
    ...Object.entries(named).map(([name, { secret, role }]): [Buffer, Holder] => [digest(secret), { name, role }]),
  ];
  return (authorization) => {
    const given = digest(authorization.replace(/^bearer +/i, ""));
    return known.find(([token]) => timingSafeEqual(token, given))?.[1];
  };
}
