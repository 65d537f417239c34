// `understudy forget`: erases one call.
import { join } from "node:path";
import type { Command } from "commander";
import { plural } from "../../analyzers/figures.ts";
import { InputError } from "../../media/errors.ts";
import type { Store } from "../../telemetry/store/store.ts";
import { ownName } from "../admin/client.ts";
import { changeOptions, type ChangeOptions } from "../admin/print.ts";
import { askStore } from "../ask-store.ts";
import { EXIT } from "../exit-codes.ts";
import type { Forgotten } from "../forget.ts";

async function forgetHere(store: Store, data: string, id: string, reason: string | undefined): Promise<Forgotten> {
  const [{ forget }, { AuditLog }, { createLogger }] = await Promise.all([
    import("../forget.ts"),
    import("../../shadow/launch/audit.ts"),
    import("../../telemetry/log.ts"),
  ]);
  const audit = new AuditLog(join(data, "audit.jsonl"), createLogger("forget", "warn"), Date.now);
  return forget(id, { actor: ownName(), reason }, { data, store, audit });
}

function describe({ done, sessions, recordings, unfinished }: Forgotten): string {
  const erased = `the records of ${plural(sessions, "session")}, and ${plural(recordings, "recording")}`;
  if (!done) return [`Not finished. Erased so far: ${erased}.`, ...unfinished].join("\n");
  return sessions + recordings === 0 ? "Nothing is held under that id." : `Erased ${erased}.`;
}

export function define(command: Command): void {
  changeOptions(command)
    .description("erase one call from the store, the spool and the recordings")
    .argument("<id>", "the application's own call id, or a session id")
    .addHelpText(
      "after",
      '\nExits with 1 if it could not finish.\n\nExample:\n  understudy forget call-1234 --reason "erasure request 87"',
    )
    .action(async (id: string, options: ChangeOptions) => {
      if (id === "") throw new InputError("bad_id", "the id is empty. Give a call id or a session id.");
      const { reason } = options;
      const served = { path: "/api/forget", body: { id, reason } };
      const forgotten = await askStore(options, served, (store, data) => forgetHere(store, data, id, reason));
      console.log(options.json ? JSON.stringify(forgotten) : describe(forgotten));
      if (!forgotten.done) process.exitCode = EXIT.failed;
    });
}
