// A call's first delegation, warm against cold, through the real application server. The model's and the tool's
// times are simulated, so this shows how much of them warming hides, and what crossing to the server costs.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { pino } from "pino";
import { entryPath } from "../../../media/entry.ts";
import { startApp } from "../../../pipeline/app/client.ts";
import { appSettings } from "../../../pipeline/app/settings.ts";
import { openCall } from "../../support/app.ts";
import { mockModel } from "../../support/model-endpoint.ts";
import { quantile } from "./quantile.ts";

const CALLS = 9;
const COST = { prefillMsPerToken: 0.1, inferenceMs: 50 };
const INSTRUCTION_CHARS = 16_000;
/** From the start of a call to its first request. */
const GREETING_MS = 1000;
const APPLICATION = `
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "${pathToFileURL(entryPath("pipeline/app/application"))}";
const run = () => sleep(20, "Shipped.");
export default { tools: { look_up: { description: "", parameters: z.object({}), effects: false, warm: () => sleep(150), run } } };`;

async function firstRequests(module: string, warm: boolean) {
  const model = await mockModel(
    ({ messages }) => (messages.at(-1).role === "tool" ? { text: "It has shipped." } : { tool: "look_up", args: "{}" }),
    COST,
  );
  const settings = appSettings.parse({ module, delegation: { warm, endpoint: { urls: [model.url], model: "m" } } });
  const app = await startApp(settings, pino({ level: "warn" }));
  const timings = [];
  for (let index = 0; index < CALLS; index++) {
    const instructions = `Customer ${index}. `.padEnd(INSTRUCTION_CHARS, "Their record. ");
    const { call } = openCall(app, { id: `call-${index}`, instructions });
    await sleep(GREETING_MS);
    const outcome = await call.delegate("where is my order").outcome;
    if (outcome.status !== "answered") throw new Error(JSON.stringify(outcome));
    timings.push(outcome.timing);
    call.close();
  }
  await app.close();
  model.close();
  const parts = ["totalMs", "routingMs", "prefillMs", "inferenceMs", "toolsMs"];
  const medians = parts.map((part) => [
    part,
    quantile(
      timings.map((timing) => timing[part]),
      0.5,
    ),
  ]);
  return { session: warm ? "warm" : "cold", ...Object.fromEntries(medians) };
}

export async function delegation() {
  const folder = mkdtempSync(join(tmpdir(), "understudy-bench-"));
  const module = join(folder, "application.mjs");
  writeFileSync(module, APPLICATION);
  const rows = await Promise.all([true, false].map((warm) => firstRequests(module, warm)));
  rmSync(folder, { recursive: true });
  return rows;
}
