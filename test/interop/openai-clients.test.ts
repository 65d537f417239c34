// The official `openai` clients, unmodified, through the real router in every pairing.
import { once } from "node:events";
import OpenAI from "openai";
import { OpenAIRealtimeWS } from "openai/realtime/ws";
import { LiveWS } from "openai/resources/live/ws";
import { expect, onTestFinished, test } from "vitest";
import { startDialectBackend } from "../support/dialect-backend.ts";
import { LIVE, PAIRINGS, REALTIME, RESPOND, toolOutput, WEATHER, WIRE } from "../support/guard.ts";
import { eventually, tone } from "../support/peers.ts";
import { startRouter } from "../support/router.ts";

const CLIENTS = {
  [LIVE]: {
    connect: (client) => new LiveWS(client),
    setup: (session) => ({ type: "session.start", session: { model: "gpt-live-1", store: true, ...session } }),
    echo: "session.started",
    append: "session.input_audio.append",
  },
  [REALTIME]: {
    connect: (client) => new OpenAIRealtimeWS({ model: "gpt-realtime-2.1" }, client),
    setup: (session) => ({ type: "session.update", session: { type: "realtime", tracing: "auto", ...session } }),
    echo: "session.updated",
    append: "input_audio_buffer.append",
  },
};

test.each(PAIRINGS)("a call with speech and a tool round, %s to %s", async (from, to) => {
  const [primaryBackend, shadowBackend] = await Promise.all([from, to].map(startDialectBackend));
  const shadows = [{ name: "next", url: shadowBackend.url, protocol: to, headers: { authorization: "Bearer own" } }];
  const { url, records } = await startRouter({
    routes: [{ name: "voice", protocol: from, primary: { url: primaryBackend.url }, shadows }],
  });

  const { connect, setup, echo, append } = CLIENTS[from];
  const client: any = connect(new OpenAI({ apiKey: "PROD-key", baseURL: `${url}/v1` }));
  onTestFinished(() => client.close());
  const [sent, heard] = [[], []];
  const send = (message) => {
    sent.push(message);
    client.send(message);
  };
  client.on("event", (event) => heard.push(event));
  await once(client.socket.platformSocket ?? client.socket, "open");

  const hosted = { type: "mcp", server_label: "crm", server_url: "http://127.0.0.1/PROD", authorization: "PROD" };
  send(setup({ instructions: "Be brief.", ...WIRE[from].withTools([WEATHER, hosted], "auto") }));
  await eventually(() => expect(heard.map(({ type }) => type)).toContain(echo));
  const speech = tone(10);
  for (let at = 0; at < speech.length; at += 960)
    send({ type: append, audio: speech.toString("base64", at, at + 960) });

  const [primary, shadow] = await Promise.all([primaryBackend.peer(), shadowBackend.peer()]);
  await eventually(() => expect(shadow.audio().includes(speech.subarray(-960))).toBe(true));
  const round = (callId) => [
    { kind: "reply_started" },
    { kind: "audio", audio: tone(1) },
    { kind: "tool_call", callId, name: "weather", arguments: '{"city":"Oslo"}' },
    { kind: "reply_done", interrupted: false },
  ];
  primary.say(...round("call_PROD"));
  shadow.say(...round("call_own"));
  await eventually(() => expect(heard).toEqual(primary.said));
  send(WIRE[from].item(toolOutput("call_PROD", "Sleet")));
  send(RESPOND);
  await eventually(() => expect(shadow.events("response.create")).toHaveLength(1));
  client.close();
  await Promise.all([primary.closed, shadow.closed]);

  expect(primary.events()).toEqual(sent);
  expect(primary.request.headers.authorization).toBe("Bearer PROD-key");
  expect(heard).toEqual(primary.said);

  const [{ session }, ...rest] = shadow.events().filter(({ audio }) => !audio);
  expect(session.instructions).toBe("Be brief.");
  expect(WIRE[to].toolsOf(session).tools).toEqual([WEATHER]);
  const goodbye = to === LIVE ? [{ type: "session.close" }] : [];
  expect(rest).toEqual([WIRE[to].item(toolOutput("call_own", "Sleet")), RESPOND, ...goodbye]);
  // A full-duplex shadow is also fed silence whenever the caller pauses.
  const frames = shadow.events().flatMap(({ audio }) => (audio ? Buffer.from(audio, "base64") : []));
  expect(Buffer.concat(frames.filter((frame) => frame.some(Boolean))).equals(speech)).toBe(true);
  expect(shadow.request.headers).toMatchObject({ authorization: "Bearer own", "x-understudy-shadow": "1" });
  expect(JSON.stringify([shadow.request.url, shadow.request.headers, session, rest])).not.toMatch(/PROD|store|tracing/);
  await eventually(() => expect(records.leg.find(({ labels }) => labels.leg === "next")?.end).toBe("closed"));
});
