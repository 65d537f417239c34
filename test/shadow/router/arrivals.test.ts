import { once } from "node:events";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { callerAddress, rangesOf } from "../../../shadow/router/address-ranges.ts";
import { Arrivals } from "../../../shadow/router/arrivals.ts";
import { certificateIn } from "../../support/certificate.ts";
import { eventually, liveCall, speak, tone } from "../../support/peers.ts";
import { startMirror } from "../../support/router.ts";
import { scratchFolder } from "../../support/stored.ts";

test.each([
  ["a stranger's claim is ignored", "203.0.113.9", "10.1.1.1", "203.0.113.9"],
  ["a trusted proxy is believed", "::ffff:10.0.0.1", "198.51.100.7", "198.51.100.7"],
  ["what the caller put in front is not", "10.0.0.1", "1.2.3.4, 198.51.100.7, 10.0.0.2", "198.51.100.7"],
  ["ports are dropped", "10.0.0.1", "[2001:db8::1]:443, 10.0.0.2:8080", "2001:db8::1"],
  ["a caller inside the range is the first hop", "10.0.0.1", "10.9.9.9", "10.9.9.9"],
  ["a hop that is no address gives none", "10.0.0.1", "1.2.3.4, unknown", undefined],
])("the caller's address: %s", (_, remoteAddress, forwarded, expected) => {
  const message: any = { headers: { "x-forwarded-for": forwarded }, socket: { remoteAddress } };
  expect(callerAddress(message, rangesOf(["10.0.0.0/8"]))).toBe(expected);
});

test("one hasty address uses up its own allowance and nobody else's, and each second starts afresh", () => {
  const limits: any = { maxConnections: 10, requestsPerSecond: 4, requestsPerSecondPerAddress: 2 };
  const arrivals = new Arrivals();
  const statuses = (addresses, nowMs) => [...addresses].map((each) => arrivals.refusal(limits, each, nowMs)?.status);
  expect(statuses("aaaaabcd", 100)).toEqual([undefined, undefined, 429, 429, 429, undefined, undefined, 503]);
  expect(statuses("ad", 1100)).toEqual([undefined, undefined]);
});

test("a full router refuses newcomers, keeps its calls, and has room again when one ends", async () => {
  const { url, primary } = await startMirror({ limits: { maxConnections: 2 } });
  const [first, second] = [await liveCall(url), await liveCall(url)];
  await expect(liveCall(url)).rejects.toThrow("503");
  speak(first, tone(5));
  await eventually(() => expect(primary.peers[0].audio()).toEqual(tone(5)));
  second.socket.close();
  await eventually(() => liveCall(url));
});

test("a region by address comes from a trusted proxy's header", async () => {
  const attributes = { region: { cidr: { eu: ["198.51.100.0/24"] } } };
  const { url, ended } = await startMirror({ trustedProxies: "127.0.0.0/8", attributes });
  (await liveCall(url, { headers: { "x-forwarded-for": "198.51.100.7" } })).socket.close();
  expect(await ended("primary")).toMatchObject({ labels: { region: "eu" } });
});

test.each([
  ["says nothing", "", false],
  ["never finishes its headers", "GET / HTTP/1.1\r\nHost: a\r\n", false],
  ["never begins TLS", "", true],
])("a connection that %s is closed", async (_, sent, secure) => {
  const { folder, remove } = scratchFolder();
  onTestFinished(remove);
  const { certFile, keyFile } = secure ? await certificateIn(folder) : ({} as any);
  const { port } = await startMirror({
    limits: { handshakeTimeout: "200ms" },
    ...(secure && { tls: { certFile, keyFile } }),
  });
  const socket = connect(port, "127.0.0.1").resume();
  socket.write(sent);
  await once(socket, "close");
  expect(socket.readableEnded).toBe(true);
});
