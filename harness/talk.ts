// Runs the router between two reference pipelines on loopback, and serves the page from which a person calls it.
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer, type IncomingMessage } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { TALK_FILES } from "../dashboards/bundles.ts";
import type { TalkProtocol, TalkSetting, TalkTurn } from "../dashboards/talk-api.ts";
import { formOf, jsonContent, signallingPath, type Content } from "../media/calls/forms.ts";
import { refusal, sendReply } from "../media/calls/http.ts";
import { DIALECTS } from "../media/dialects/registry.ts";
import { InputError, messageOf } from "../media/errors.ts";
import { listen } from "../pipeline/http.ts";
import type { Query } from "../telemetry/store/query.ts";
import { DESPITE_A_BUSY_MACHINE, startStack, type Stack } from "./simulation/stack.ts";

export interface TalkFlags {
  hear: TalkProtocol;
  engine: "local" | "simulated";
}

const TURNS = `SELECT turn, if(leg = 'primary', 'primary', 'shadow') AS side, outcome, response_ms AS responseMs
  FROM turns WHERE session = (
    SELECT argMax(session, at) FROM events WHERE kind = 'open' AND toUnixTimestamp64Milli(at) >= {since:Float64}
  ) ORDER BY turn, side`;

/** The setting holds the console's token, so a page that has been rebound to this address must not read it. */
async function answer({ url, headers }: IncomingMessage, setting: TalkSetting, query: Query): Promise<Content> {
  const { hostname, pathname, searchParams } = new URL(`http://${headers.host}${url}`);
  if (!["127.0.0.1", "localhost"].includes(hostname)) throw new Error("Open this page at 127.0.0.1.");
  if (pathname === "/api/setting") return jsonContent(setting);
  if (pathname === "/api/turns")
    return jsonContent(await query<TalkTurn>(TURNS, { since: Number(searchParams.get("since")) }));
  const found = TALK_FILES.find(({ path }) => path === pathname);
  if (!found) throw new Error("There is no such page.");
  return { type: found.type, body: await readFile(found.file()) };
}

async function servePage({ url, serving }: Stack, legs: Omit<TalkSetting, "url" | "consoleLink">, signal: AbortSignal) {
  const path = signallingPath(formOf(legs.primary)!, DIALECTS[legs.primary].defaultPath);
  const setting = { ...legs, url: url.replace("ws", "http") + path, consoleLink: serving.admin.consoleLink };
  const server = createServer((request, response) =>
    answer(request, setting, serving.store.query).then(
      (content) => sendReply(response, { status: 200, headers: {}, ...content }),
      (error: unknown) => sendReply(response, refusal({ code: "not_served", message: messageOf(error) })),
    ),
  );
  console.log(`Talk: http://${await listen(server, { host: "127.0.0.1", port: 0 })}/`);
  console.log(
    `You hear ${legs.primary}, and ${legs.shadow} is its shadow. Nothing leaves this machine. Ctrl-C ends it.`,
  );
  if (!signal.aborted) await once(signal, "abort");
  server.close().closeAllConnections();
}

export async function runTalk({ hear: primary, engine }: TalkFlags, signal: AbortSignal): Promise<void> {
  const shadow = primary === "openai-live" ? "openai-realtime" : "openai-live";
  const folder = mkdtempSync(join(tmpdir(), "understudy-talk-"));
  let stack: Stack | undefined;
  try {
    stack = await startStack({
      folder,
      primary: { protocol: primary, backend: { engine } },
      candidate: { protocol: shadow, backend: { engine } },
      shadow: { name: "next", percent: 100, ...DESPITE_A_BUSY_MACHINE },
      more: { webrtc: {} },
    }).catch((cause: unknown) => {
      const hint = engine === "local" ? " To try it without a recogniser, add --engine simulated." : "";
      throw new InputError("talk_not_started", messageOf(cause) + hint, { cause });
    });
    await servePage(stack, { primary, shadow, simulated: engine === "simulated" }, signal);
  } finally {
    await stack?.close();
    rmSync(folder, { recursive: true });
  }
}
