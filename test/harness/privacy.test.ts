import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { TABLES } from "../../telemetry/store/schema.ts";
import { until, Workspace } from "../support/cli.ts";
import { call, liveCall, speak, speakLive, startBackend, tone } from "../support/peers.ts";
import { INSTRUCTIONS, OPENINGS, SECRET, sendAsIs } from "../support/planted.ts";
import { filesHolding } from "../support/stores.ts";

const WORDS = "my diagnosis is rare";
const [SOURCE, FORWARDED] = ["127.77.66.55", "203.0.113.77"];
const SPEECH = tone(60);
const SOUND = SPEECH.subarray(9600, 9624);
const PLANTED = [SECRET, WORDS, INSTRUCTIONS, SOURCE, FORWARDED, SOUND.toString("base64"), SOUND.toString("hex")];
const DIALECTS = ["openai-realtime", "gemini-live", "twilio", "pipecat"];

const headers = {
  authorization: `Bearer ${SECRET}`,
  cookie: `session=${SECRET}`,
  baggage: `user=${SECRET}`,
  "user-agent": SECRET,
  "x-call-id": SECRET,
  "x-forwarded-for": FORWARDED,
};
const from = { localAddress: SOURCE, headers };

/** Says all that was planted, in each kind of message that holds text. */
function gossip(peer) {
  speakLive(peer);
  const text = PLANTED.join(" ");
  const item = { type: "function_call", call_id: SECRET, name: "weather", arguments: JSON.stringify({ text }) };
  peer.socket.once("message", () => {
    for (const type of ["session.input_transcript.delta", "session.output_transcript.delta", text])
      peer.send({ type, delta: text });
    peer.send({ type: "session.output_audio.delta", delta: SPEECH.toString("base64") });
    peer.send({ type: "response.event", event: { type: "response.output_item.done", item } });
    peer.send({ type: "error", error: { code: "overloaded", message: text, param: text } });
    peer.send({ type: "error", error: { message: text } });
  });
}

function startBackends() {
  const upgrading = (answer) => startBackend(undefined, { upgrade: (socket) => socket.end(answer) });
  return Promise.all([
    startBackend(gossip),
    upgrading(`HTTP/1.1 401 ${SECRET}\r\nwww-authenticate: ${SECRET}\r\n\r\n${SECRET} ${FORWARDED}`),
    upgrading(`${SECRET} ${WORDS}\r\n\r\n`),
    upgrading(""),
    startBackend(({ socket }) => socket.once("message", () => socket.close(4000, `${SECRET} ${WORDS}`))),
    startBackend(({ socket }) => socket.on("message", () => socket.send(`{"${SECRET}": ${WORDS}`))),
  ]);
}

/** Takes traces, and refuses the webhook. */
async function startCollector() {
  const bodies = [];
  const server = createServer(async (request, response) => {
    bodies.push(await buffer(request));
    response.writeHead(request.url === "/v1/traces" ? 200 : 500).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { bodies, url: `http://127.0.0.1:${(server.address() as any).port}` };
}

test("nothing that is logged, exported, served or stored holds a secret, speech or a caller's address", async () => {
  const [[good, ...failing], collector] = await Promise.all([startBackends(), startCollector()]);
  const backend = ({ url }) => ({ url: `${url}/?key=\${KEY}`, headers: { authorization: "Bearer ${KEY}" } });
  const shadow = (name, target) => ({ name, ...backend(target), percent: 100 });
  const route = (name, protocol, primary, shadows = []) => ({ name, path: `/${name}`, protocol, primary, shadows });
  const space = new Workspace();
  const shadows = [good, ...failing].map((target, index) => shadow(`next-${index}`, target));
  space.configure({
    logLevel: "debug",
    trustedProxies: ["127.77.0.0/16"],
    webhook: { url: `${collector.url}/\${KEY}`, headers: { authorization: "${KEY}" } },
    routes: [
      route("voice", "openai-live", backend(good), shadows),
      ...failing.map((target, index) => route(`failing-${index}`, "openai-live", backend(target))),
      ...DIALECTS.map((name) => route(name, name, backend(good), [shadow(`next-${name}`, good)])),
    ],
  });
  const { url, admin, stop, output } = await space.serve({
    KEY: SECRET,
    OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
    OTEL_EXPORTER_OTLP_HEADERS: `authorization=${SECRET}`,
  });
  const sql = async (text) => (await admin.post<any>("/api/sql", { sql: text, format: "csv" })).text;

  const caller = await liveCall(`${url}/voice/${SECRET}`, { ...from, session: { instructions: INSTRUCTIONS } });
  speak(caller, SPEECH);
  caller.socket.send(`${WORDS} is no JSON`);
  await until(() => good.peers.filter(({ messages }) => messages.length > 50).length === 2);
  const others = await Promise.allSettled([
    ...DIALECTS.map((name) => call(`${url}/${name}?token=${SECRET}`, from)),
    ...[`nowhere-${SECRET}`, ...failing.map((_, index) => `failing-${index}`)].map((path) =>
      call(`${url}/${path}?token=${SECRET}`, from),
    ),
  ]);
  const opened = others.flatMap(({ value }: any, index) => (value ? [{ ...value, name: DIALECTS[index] }] : []));
  for (const each of opened) for (const message of OPENINGS[each.name ?? "openai-live"]) sendAsIs(each, message);
  for (const { socket } of opened) socket.close(4001, `${SECRET} ${WORDS}`);
  // A frame that breaks the protocol, a request that is no HTTP, and a wrong token.
  caller.socket._socket.write(Buffer.from(`\u00ff\u0005${SECRET}`, "latin1"));
  const stranger = connect({ host: "127.0.0.1", port: Number(new URL(url).port), localAddress: SOURCE });
  await once(stranger.resume().end(`${SECRET} ${WORDS}\r\n\r\n`), "close");
  await fetch(`${admin.url}/api/status?token=${SECRET}`, { headers });
  await admin.post("/api/end-shadowing", { id: SECRET });
  await until(async () => (await sql("SELECT count() FROM sessions")).endsWith(`\n${1 + DIALECTS.length + 5}\n`));

  const tables = await Promise.all(TABLES.map((table) => sql(`SELECT * FROM ${table}`)));
  const metrics = await (await fetch(`${admin.url}/metrics`)).text();
  const api = JSON.stringify(await Promise.all([admin.get("/api/status"), admin.post("/api/report")]));
  await stop("SIGINT");
  const places = { tables: tables.join(""), metrics, api, log: output(), exported: collector.bodies.join("") };

  // The search would mean nothing if these had not been written.
  for (const word of ["refused", "unreachable", "abnormal_close", "caller_fault", "tool_call", "overloaded"])
    expect(places.tables).toContain(word);
  expect(metrics).toContain('leg="next-0"');
  expect(places.log).toContain('"level":"debug"');
  expect(places.exported).toMatch(/^(?=.*leg next-0)(?=.*"action":"serve")/s);
  for (const [place, text] of Object.entries(places)) {
    const lines = text.split("\n").filter((line) => PLANTED.some((planted) => line.includes(planted)));
    expect(lines, place).toEqual([]);
  }
  expect(filesHolding(join(space.folder, "understudy-data"), ...PLANTED, SOUND)).toEqual([]);
});
