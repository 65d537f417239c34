import { once } from "node:events";
import { request } from "node:http";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { call, eventually, liveCall, speak, speakLive, startBackend, tone } from "../../support/peers.ts";
import { freePort } from "../../support/ports.ts";
import { startMirror } from "../../support/router.ts";

const KEY = "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==";
const VERSION = "Sec-WebSocket-Version: 13";

function handshake(port, ...lines) {
  const socket = connect(port, "127.0.0.1");
  socket.write(
    ["GET / HTTP/1.1", "Host: x", "Connection: Upgrade", "Upgrade: websocket", ...lines, "", ""].join("\r\n"),
  );
  return text(socket);
}

async function expectUnharmed(bystander, primary) {
  speak(bystander, tone(5));
  await eventually(() => expect(primary.peers[0].audio()).toEqual(tone(5)));
}

test("a broken handshake is told what is wrong, and never reaches a backend", async () => {
  const { url, port, primary } = await startMirror();
  const bystander = await liveCall(url);
  expect(await handshake(port, VERSION)).toMatch(/^HTTP\/1.1 400 .*Sec-WebSocket-Key must be/s);
  expect(await handshake(port, KEY, "Sec-WebSocket-Version: 8")).toMatch(/ 400 .*Version must be 13/s);
  expect(await handshake(port, "not a header")).toMatch(/^HTTP\/1.1 400/);
  expect(primary.peers).toHaveLength(1);
  await expectUnharmed(bystander, primary);
});

test("the primary's refusal is passed on as it came, and no shadow is contacted", async () => {
  const refusal = "HTTP/1.1 429 Slow Down\r\nRetry-After: 7\r\nContent-Length: 5\r\nConnection: close\r\n\r\nlater";
  const primary = await startBackend(undefined, { upgrade: (socket) => socket.write(refusal) });
  const { port, shadow, ended } = await startMirror({ primary });
  expect(await handshake(port, KEY, VERSION)).toBe(refusal);
  expect(await ended("primary")).toMatchObject({ end: "quota", code: 429 });
  expect(shadow.open.size).toBe(0);
});

test("a primary that is down gives 502, and one that never answers 504", async () => {
  const down = await startMirror({ primary: { url: `ws://127.0.0.1:${await freePort()}` } });
  expect(await handshake(down.port, KEY, VERSION)).toMatch(/ 502 .*ECONNREFUSED/s);
  expect((await fetch(`http://127.0.0.1:${down.port}/`)).status).toBe(502);

  const primary = await startBackend(undefined, { upgrade: () => {} });
  const mute = await startMirror({ primary, limits: { connectTimeout: "100ms" } });
  expect(await handshake(mute.port, KEY, VERSION)).toMatch(/ 504 /);
  expect(await mute.ended("primary")).toMatchObject({ end: "setup_timeout" });
});

test("plain HTTP goes to the primary alone", async () => {
  const request = async (message, response) =>
    response.writeHead(201, { location: "/made" }).end(`${message.method} ${message.url} ${await text(message)}`);
  const { port, shadow } = await startMirror({ primary: await startBackend(speakLive, { request }) });
  const response = await fetch(`http://127.0.0.1:${port}/v1/calls?a=1`, { method: "POST", body: "offer" });
  expect([response.status, response.headers.get("location")]).toEqual([201, "/made"]);
  expect(await response.text()).toBe("POST /v1/calls?a=1 offer");
  expect(shadow.open.size).toBe(0);
});

test("an oversized message ends its own call with the limit, and no other", async () => {
  const { url, primary, ended } = await startMirror({ limits: { maxMessageMiB: 1 } });
  const bystander = await liveCall(url);
  const caller = await liveCall(url);
  caller.socket.send(Buffer.alloc(2 ** 20));
  caller.socket.send(Buffer.alloc(2 ** 23));
  expect(await caller.closed).toEqual({ code: 1009, reason: "a message may hold at most 1048576 bytes" });
  expect(await primary.peers[1].closed).toMatchObject({ code: 1009 });
  expect(primary.peers[1].messages).toHaveLength(2);
  expect(await ended("primary")).toMatchObject({ end: "caller_fault", code: 1009 });
  await expectUnharmed(bystander, primary);
});

test("a frame that breaks the protocol ends the call with 1002", async () => {
  const { url } = await startMirror();
  const caller = await call(url);
  caller.socket.send("unmasked", { mask: false });
  expect(await caller.closed).toEqual({ code: 1002, reason: expect.stringContaining("must mask") });
});

test("a caller that never reads holds the primary back, and is then ended", async () => {
  const { url, primary, ended } = await startMirror({ limits: { stallTimeout: "300ms" } });
  const bystander = await liveCall(url);
  (await liveCall(url)).socket.pause();
  for (let sent = 0; sent < 500; sent++) primary.peers[1].socket.send(Buffer.alloc(60_000));
  expect(await ended("primary")).toMatchObject({ end: "caller_fault", code: 1008 });
  await expectUnharmed(bystander, primary);
});

test("15 MiB of audio in one message reaches both legs whole, ahead of what follows it", async () => {
  const { url, primary, shadow, ended } = await startMirror();
  const caller = await liveCall(url);
  const audio = Buffer.alloc(15 * 2 ** 20, tone(7));
  caller.send({ type: "session.input_audio.append", audio: audio.toString("base64") });
  speak(caller, tone(3));
  caller.socket.close();
  expect(await ended("next")).toMatchObject({ end: "closed" });
  const whole = Buffer.concat([audio, tone(3)]);
  expect(primary.peers[0].audio().equals(whole)).toBe(true);
  expect(shadow.peers[0].sound().equals(whole)).toBe(true);
});

test("a plain request that offers HTTP/2, as Java's client does, reaches the primary with its body", async () => {
  const primary = await startBackend(undefined, { request: (message, response) => message.pipe(response) });
  const { port } = await startMirror({ primary });
  const headers = { connection: "Upgrade, HTTP2-Settings", upgrade: "h2c", "http2-settings": "" };
  const sent = request({ host: "127.0.0.1", port, method: "POST", headers, agent: false }).end("an offer");
  const [response] = await once(sent, "response");
  expect([response.statusCode, await text(response)]).toEqual([200, "an offer"]);
});

test("a caller that hangs up before the primary has answered leaves no call behind", async () => {
  let answer;
  const primary = await startBackend(undefined, { upgrade: (_socket, accept) => (answer = accept) });
  const { port, ended } = await startMirror({ primary });
  const socket = connect(port, "127.0.0.1").resume();
  socket.end(
    ["GET / HTTP/1.1", "Host: x", "Connection: Upgrade", "Upgrade: websocket", KEY, VERSION, "", ""].join("\r\n"),
  );
  await eventually(() => answer());
  expect(await ended("primary")).toMatchObject({ end: "caller_left" });
  await eventually(() => expect(primary.open.size).toBe(0));
});
