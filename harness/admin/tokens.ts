// Says whose token a request carries, and what its holder may do.
import { bears } from "../../media/bearer.ts";
import type { AdminSettings } from "./settings.ts";

export interface Holder {
  /** Absent for the data folder's own token. */
  name?: string;
  role: "operator" | "viewer";
}

export function tokenChecker(
  own: string,
  named: AdminSettings["tokens"],
): (authorization: string) => Holder | undefined {
  const known: [string, Holder][] = [
    [own, { role: "operator" }],
    ...Object.entries(named).map(([name, { secret, role }]): [string, Holder] => [secret, { name, role }]),
  ];
  return (authorization) => known.find(([token]) => bears(authorization, token))?.[1];
}
