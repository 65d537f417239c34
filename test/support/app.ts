// Starts a real application server for a test, and opens calls whose events are collected.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { pino } from "pino";
import { onTestFinished } from "vitest";
import { entryPath } from "../../media/entry.ts";
import type { App, CallOptions } from "../../pipeline/app/call.ts";
import { startApp } from "../../pipeline/app/client.ts";
import { appSettings } from "../../pipeline/app/settings.ts";

export function scratchDir() {
  const dir = mkdtempSync(join(tmpdir(), "understudy-app-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  return dir;
}

/** Writes an application whose code can use `z`, and `note(value)` to append a JSON line to the `notes` file. */
export function applicationModule(defaultExport: string) {
  const dir = scratchDir();
  const [module, notes] = [join(dir, "application.mjs"), join(dir, "notes")];
  writeFileSync(notes, "");
  writeFileSync(
    module,
    `import { appendFileSync } from "node:fs";
     import { z } from "${pathToFileURL(entryPath("pipeline/app/application"))}";
     const note = (value) => appendFileSync(${JSON.stringify(notes)}, JSON.stringify(value) + "\\n");
     export default ${defaultExport};`,
  );
  return { module, notes };
}

export async function testApp(settings = {}) {
  const app = await startApp(appSettings.parse(settings), pino({ level: "silent" }));
  onTestFinished(() => app.close());
  return app;
}

export function openCall(app: App, options: Partial<CallOptions> = {}) {
  const heard = { announced: [] as string[], functionCalls: [] as any[], delegated: [] as string[] };
  const call = app.open(
    { id: "call-1", shadow: false, ...options },
    {
      announce: (text) => heard.announced.push(text),
      functionCall: (functionCall) => heard.functionCalls.push(functionCall),
      delegated: (id) => heard.delegated.push(id),
    },
  );
  const ask = async (request: string) => {
    const outcome = await call.delegate(request).outcome;
    return outcome.status === "answered" ? outcome.text : outcome.status;
  };
  return { call, ask, ...heard };
}
