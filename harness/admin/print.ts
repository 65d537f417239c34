// How the commands that change something tell what came of it.
import type { Command } from "commander";
import type { Outcome } from "../../shadow/launch/ports.ts";
import { adminOptions, type AdminOptions } from "./client.ts";

export interface ChangeOptions extends AdminOptions {
  reason?: string;
  json?: boolean;
}

export function changeOptions(command: Command): Command {
  return adminOptions(command).option("--reason <text>", "why, for the audit log").option("--json", "print JSON");
}

export function printOutcome(outcome: Outcome, { json }: ChangeOptions, headline: string[] = []): void {
  const confirmed = outcome.routers?.flatMap((router) => (router.confirmed ? router.name : [])).join(", ");
  const lines = [...headline, ...outcome.notes, ...(confirmed ? [`Confirmed by: ${confirmed}.`] : [])];
  console.log(json ? JSON.stringify(outcome) : lines.join("\n"));
  for (const warning of outcome.warnings) console.error(`warning: ${warning}`);
}
