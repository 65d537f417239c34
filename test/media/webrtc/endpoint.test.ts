import { expect, test } from "vitest";
import { seeded } from "../../../media/random.ts";
import { readStun, writeResponse } from "../../../media/webrtc/stun.ts";
import { audioPacket, call, testCaller, testEndpoint, testSocket, until, watch } from "../../support/webrtc.ts";

const failsWith = (code) => expect.objectContaining({ name: "InputError", code });

test("many calls share one port, and closing it hangs up on them all", async () => {
  const endpoint = await testEndpoint();
  const callers = await Promise.all(Array.from({ length: 10 }, () => testCaller()));
  for (const [index, caller] of callers.entries()) {
    const { peer, sdp } = endpoint.answer(caller.peer.offer());
    peer.onMessage = (data) => peer.send(`${data} ${index}`);
    caller.peer.accept(sdp);
    caller.peer.send("caller");
  }
  await until(() => callers.every(({ messages }) => messages.length > 0));
  await endpoint.close();
  await until(() => callers.every(({ closes }) => closes.length > 0));
  expect(callers).toMatchObject(callers.map((_, index) => ({ messages: [`caller ${index}`], closes: ["remote"] })));
  expect(endpoint.connections).toBe(0);
});

test("answers name the public address, as configured or as the configured STUN server sees it", async () => {
  const offer = (await testCaller()).peer.offer();
  const configured = await testEndpoint({ publicAddress: "203.0.113.7" });
  expect(configured.answer(offer).sdp).toMatch(/candidate:.* 203\.0\.113\.7 \d+ typ host/);
  const { socket, send } = await testSocket();
  socket.on("message", (bytes, { port }) =>
    send(writeResponse(readStun(bytes)!, { host: "203.0.113.8", port: 4000 }, "", []), port),
  );
  const discovered = await testEndpoint({ stun: `127.0.0.1:${socket.address().port}` });
  expect(discovered.addresses).toEqual([{ host: "203.0.113.8", port: 4000 }]);
});

test("each worker takes the next port, and one in use is a clear error", async () => {
  const { port } = (await testSocket()).socket.address();
  const opening = testEndpoint({ listen: `127.0.0.1:${port - 2}` }, { worker: 2 });
  await expect(opening).rejects.toEqual(failsWith("webrtc_listen_failed"));
});

test("a bad offer is a clear error, and holds nothing", async () => {
  const [endpoint, offer] = [await testEndpoint(), (await testCaller({ codec: "pcmu" })).peer.offer()];
  const lacking = (name) => offer.replaceAll(new RegExp(`a=${name}.*\r\n`, "g"), "");
  for (const sdp of ["", "{}", "v=0\r\nm=", offer.repeat(100), lacking("ice-pwd"), lacking("fingerprint")]) {
    expect(() => endpoint.answer(sdp)).toThrow(failsWith("bad_sdp"));
  }
  expect(() => endpoint.answer(offer, { codec: "opus" })).toThrow(failsWith("no_codec"));
  expect(() => endpoint.answer(offer, { channelId: 70_000 })).toThrow(failsWith("bad_channel_id"));
  expect(endpoint.connections).toBe(0);
});

test("a damaged offer is answered or refused, and never breaks anything else", async () => {
  const [endpoint, offer, random] = [await testEndpoint(), (await testCaller()).peer.offer(), seeded(1)];
  const words = offer.split(/(?<=[ :\n=])/);
  const pick = (choices) => choices[Math.floor(random() * choices.length)];
  const faults = new Set();
  for (let round = 0; round < 1500; round++) {
    const damaged = words.with(
      pick([...words.keys()]),
      pick(["", "-1\r\n", "1.5\r\n", "99999999999 ", "x\r\n", "\r\n", pick(words)]),
    );
    try {
      endpoint.issueTicket(damaged.join(""), Buffer.of());
    } catch (error: any) {
      faults.add(error.name === "InputError" ? error.name : error.stack);
    }
  }
  expect([...faults]).toEqual(["InputError"]);
});

test.each([true, false])("damaged copies of a call's own packets do it no harm (WARP: %s)", async (warp) => {
  const seen: Buffer[] = [];
  const { endpoint, caller, server } = await call({ offer: { warp }, fate: (bytes) => (seen.push(bytes), 0) });
  caller.peer.sendAudio(audioPacket(0));
  await until(() => server.audio.length === 1);
  const [{ send }, random, address] = [await testSocket(), seeded(2), server.peer.remoteAddress];
  for (let round = 0; round < 1500; round++) {
    const bytes = Buffer.from(seen[round % seen.length]);
    bytes[Math.floor(random() ** 3 * bytes.length)] ^= 1 + 255 * random();
    send(bytes.subarray(0, random() < 0.3 ? bytes.length * random() : undefined), endpoint.addresses[0].port);
    if (round % 20 === 0) await new Promise(setImmediate);
  }
  caller.peer.send("still here");
  await until(() => server.messages.length > 0);
  expect([server.audio.length, server.closes, server.peer.remoteAddress]).toEqual([1, [], address]);
});

test("a caller tries every candidate, and gives up in time when none answers", async () => {
  const [endpoint, deaf] = [await testEndpoint(), await testSocket()];
  const candidate = `a=candidate:9 1 udp 2147483647 127.0.0.1 ${deaf.socket.address().port} typ host\r\n`;
  const [lucky, unlucky] = [await testCaller(), await testCaller({ setupTimeout: 1 })];
  const { peer, sdp } = endpoint.answer(lucky.peer.offer());
  const server = watch(peer);
  lucky.peer.accept(sdp.replace("a=candidate", `${candidate}a=candidate`));
  unlucky.peer.accept(sdp.replaceAll(/a=candidate.*\r\n/g, candidate));
  await until(() => server.open && unlucky.closes.length > 0);
  expect([lucky.peer.remoteAddress, unlucky.closes]).toEqual([endpoint.addresses[0], ["timeout"]]);
});
