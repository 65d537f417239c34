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
  const names = (wanted: boolean): string | undefined =>
    outcome.routers?.flatMap(({ name, confirmed }) => (confirmed === wanted ? name : [])).join(", ");
  const lines = [...headline, ...outcome.notes, ...(names(true) ? [`Confirmed by: ${names(true)}.`] : [])];
  console.log(json ? JSON.stringify(outcome) : lines.join("\n"));
  if (names(false)) console.error(`warning: NOT confirmed by: ${names(false)}. See \`understudy status\`.`);
  for (const warning of outcome.warnings) console.error(`warning: ${warning}`);
}
