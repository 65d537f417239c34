import { createRequire } from "node:module";
import { expect, test } from "vitest";
import { makeConfig } from "../../../harness/config/load.ts";

const routes = [{ name: "voice", protocol: "openai-live", primary: { url: "ws://127.0.0.1:1" } }];
const withFleet = (fleet) =>
  makeConfig({ routes, fleet: { servers: ["nats://127.0.0.1:1"], callKey: "k".repeat(32), ...fleet } });

test.each([
  [{ servers: ["nats-0:4222"] }, "expected a URL such as"],
  [{ servers: ["nats://me:secret@nats-0"] }, "leave credentials out"],
  [{ user: "me" }, "both `user` and `password`"],
  [{ token: "t", credentialsFile: "f" }, "only one of"],
  [{ tls: { certFile: "f" } }, "both `certFile` and `keyFile`"],
])("%j is refused", (fleet, text) => {
  expect(() => withFleet(fleet)).toThrow(text);
});

test("the config's hash says nothing of a router's name or the fleet's secrets", () => {
  expect(withFleet({ callKey: "a".repeat(32), token: "a", router: "a" }).hash).toBe(withFleet({ token: "b" }).hash);
});

test("the NATS client is loaded for a fleet alone", async () => {
  const loaded = () => Object.keys(createRequire(import.meta.url).cache).some((path) => path.includes("@nats-io"));
  await import("../../../harness/serve.ts");
  expect(loaded()).toBe(false);
  await import("../../../shadow/fleet/fleet.ts");
  expect(loaded()).toBe(true);
});
