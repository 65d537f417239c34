import { X509Certificate } from "node:crypto";
import { copyFileSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { certificateIn } from "../support/certificate.ts";
import { until, Workspace } from "../support/cli.ts";
import { eventually, liveCall, speak, startBackend, tone } from "../support/peers.ts";
import { processTree } from "../support/processes.ts";

async function serving(config = {}, space = new Workspace()) {
  const [primary, shadow] = await Promise.all([startBackend(), startBackend()]);
  const shadows = [{ name: "next", url: shadow.url, percent: 100 }];
  space.configure({
    routes: [{ name: "voice", protocol: "openai-live", primary: { url: primary.url }, shadows }],
    ...config,
  });
  return { space, primary, shadow, ...(await space.serve()) };
}

test("SIGTERM to the whole group ends shadows and readiness, lets calls finish, and stores them", async () => {
  const { space, primary, shadow, url, admin, child, stop, status } = await serving();
  const caller = await liveCall(url);
  const copy = await shadow.peer();
  await until(async () => (await status()).store.state === "ready");
  for (const { pid } of processTree(child.pid)) process.kill(pid, "SIGTERM");

  await copy.closed;
  expect((await fetch(`${admin.url}/readyz`)).status).toBe(503);
  const latecomer = await liveCall(url);
  speak(caller, tone(10));
  await eventually(() => expect(primary.peers[0].audio()).toEqual(tone(10)));
  expect(shadow.peers).toHaveLength(1);
  expect((await status()).store).toMatchObject({ state: "ready", restarts: 0 });

  const exited = stop("SIGTERM");
  for (const each of [caller, latecomer]) each.socket.close(1000);
  expect(await caller.closed).toMatchObject({ code: 1000 });
  expect(await exited).toBe(0);
  expect(JSON.parse((await space.run("report --json")).out).sessions).toBe(2);
});

test.each([
  ["its deadline", { drainTimeout: "300ms" }, "SIGTERM"],
  ["SIGINT", {}, "SIGINT"],
] as const)("a drain ends at %s, and tells the caller", async (_, config, signal) => {
  const { url, shadow, child, stop } = await serving(config);
  const caller = await liveCall(url);
  const copy = await shadow.peer();
  child.kill("SIGTERM");
  await copy.closed;
  expect(await stop(signal)).toBe(0);
  expect(await caller.closed).toMatchObject({ code: 1001 });
});

test("a renewed certificate is served once its key has come too, and no call drops", async () => {
  const space = new Workspace();
  mkdirSync(join(space.folder, "new"));
  const [old, renewed] = await Promise.all([certificateIn(space.folder), certificateIn(join(space.folder, "new"))]);
  const [oldCa, newCa] = [old, renewed].map(({ certFile }) => readFileSync(certFile));
  const { url, primary, output } = await serving({ tls: { certFile: old.certFile, keyFile: old.keyFile } }, space);
  const caller = await liveCall(url, { ca: oldCa });

  copyFileSync(renewed.certFile, old.certFile);
  await until(() => output().includes("the old one stays in use"));
  await liveCall(url, { ca: oldCa });
  copyFileSync(renewed.keyFile, old.keyFile);
  const later = await eventually(() => liveCall(url, { ca: newCa }));

  expect(later.socket._socket.getPeerCertificate().fingerprint256).toBe(new X509Certificate(newCa).fingerprint256);
  speak(caller, tone(3));
  await eventually(() => expect(primary.peers[0].audio()).toEqual(tone(3)));
});

test("a viewer's token reads and changes nothing, and an operator's is named in the audit log", async () => {
  const [viewer, operator] = ["v".repeat(32), "o".repeat(32)];
  const tokens = { grafana: { secret: viewer }, ci: { secret: operator, role: "operator" } };
  const { space, admin, status } = await serving({ admin: { listen: "127.0.0.1:0", tokens } });
  const run = (line, UNDERSTUDY_TOKEN) => space.run(`${line} --admin ${admin.url}`, { UNDERSTUDY_TOKEN });

  for (const line of ["status", "sql SELECT(1)"]) expect(await run(line, viewer)).toMatchObject({ code: 0 });
  expect(await run("kill all", viewer)).toMatchObject({ code: 2, err: expect.stringContaining("may only read") });
  expect((await status()).kills).toEqual([]);
  expect(await run("kill all", operator)).toMatchObject({ code: 0 });
  expect((await status()).changes.at(-1).actor).toMatch(/^ci: /);
});
