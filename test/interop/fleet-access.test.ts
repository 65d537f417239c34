// How a router gets into NATS, and what it says when it cannot.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { nkeys } from "@nats-io/transport-node";
import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { Nats } from "../../shadow/fleet/nats.ts";
import { fleetSettings } from "../../shadow/fleet/settings.ts";
import { certificateIn } from "../support/certificate.ts";
import { Rig, waitFor } from "../support/fleet.ts";

function newRig() {
  const rig = new Rig();
  onTestFinished(() => rig.close());
  return rig;
}

/** Resolves to "stored" if a value can be kept and read back, else to why there is no connection. */
async function tryWith(settings) {
  const nats = new Nats(
    fleetSettings.parse({ callKey: "k".repeat(32), replicas: 1, ...settings }),
    pino({ enabled: false }),
  );
  void nats.run(["all"], async () => undefined);
  await waitFor(() => nats.problem !== "not connected yet");
  const storing = async () => {
    await nats.write("key", "stored", 0);
    return (await nats.read("key", z.string())).value;
  };
  const result = nats.problem ?? (await waitFor(() => storing().catch(() => false)));
  await nats.close();
  return result;
}

test("a password, a client certificate and a private authority are each needed, and together enough", async () => {
  const rig = newRig();
  mkdirSync(join(rig.folder, "client"));
  const [server, client] = await Promise.all([certificateIn(rig.folder), certificateIn(join(rig.folder, "client"))]);
  const tlsConfig = `tls { cert_file: "${server.certFile}", key_file: "${server.keyFile}", ca_file: "${client.certFile}", verify: true }`;
  const permissions = `{ publish: ["understudy.default.>", "$KV.understudy-default.>", "$JS.API.INFO", "$JS.API.STREAM.*.KV_understudy-default", "$JS.API.STREAM.MSG.GET.KV_understudy-default", "_INBOX.>"], subscribe: ["understudy.default.>", "_INBOX.>"] }`;
  const users = `authorization { users: [{ user: router, password: right, permissions: ${permissions} }] }`;
  const [{ url }] = await rig.nats(1, `${tlsConfig}\n${users}`);
  const tls = { caFile: server.certFile, certFile: client.certFile, keyFile: client.keyFile };
  const good = { servers: [url], user: "router", password: "right", tls };

  expect(await tryWith(good)).toBe("stored");
  expect(await tryWith({ ...good, servers: [url.replace("127.0.0.1", "localhost")] })).not.toBe("stored");
  expect(await tryWith({ ...good, password: "wrong" })).toMatch(/authorization/i);
  expect(await tryWith({ ...good, tls: { ...tls, caFile: undefined } })).toMatch(/certificate/);
  expect(await tryWith({ ...good, tls: { caFile: tls.caFile } })).not.toBe("stored");
  await expect(tryWith({ ...good, tls: { caFile: join(rig.folder, "none.pem") } })).rejects.toThrow("none.pem");
});

test("a token is taken, and is not sent in the clear when TLS was asked for", async () => {
  const [{ url }] = await newRig().nats(1, "authorization { token: right }");
  expect(await tryWith({ servers: [url], token: "right" })).toBe("stored");
  expect(await tryWith({ servers: [url.replace("nats:", "tls:")], token: "right" })).toMatch(/tls/i);
});

test("a credentials file signs in to a server that is run by an operator's keys", async () => {
  const [operator, system, account] = [nkeys.createOperator(), nkeys.createAccount(), nkeys.createAccount()];
  const user = nkeys.createUser();
  const encode = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
  const jwt = (issuer, subject, claims) => {
    const body = { iat: 1, iss: issuer.getPublicKey(), sub: subject.getPublicKey(), nats: { version: 2, ...claims } };
    const signed = `${encode({ typ: "JWT", alg: "ed25519-nkey" })}.${encode(body)}`;
    return `${signed}.${Buffer.from(issuer.sign(Buffer.from(signed))).toString("base64url")}`;
  };
  const unlimited = { subs: -1, data: -1, payload: -1 };
  const limits = { ...unlimited, conn: -1, imports: -1, exports: -1, disk_storage: -1, streams: -1 };
  const accounts = {
    [system.getPublicKey()]: jwt(operator, system, { type: "account" }),
    [account.getPublicKey()]: jwt(operator, account, { type: "account", limits }),
  };
  const rig = newRig();
  const config = [
    `operator: ${jwt(operator, operator, { type: "operator" })}`,
    `system_account: ${system.getPublicKey()}`,
    `resolver: MEMORY\nresolver_preload: ${JSON.stringify(accounts)}`,
  ];
  const [{ url }] = await rig.nats(1, config.join("\n"));
  const block = (name, text) => `-----BEGIN ${name}-----\n${text}\n------END ${name}------\n`;
  const credentialsFile = join(rig.folder, "router.creds");
  const seed = block("USER NKEY SEED", Buffer.from(user.getSeed()));
  writeFileSync(credentialsFile, block("NATS USER JWT", jwt(account, user, { type: "user", ...unlimited })) + seed);

  expect(await tryWith({ servers: [url], credentialsFile })).toBe("stored");
  writeFileSync(credentialsFile, "rubbish");
  expect(await tryWith({ servers: [url], credentialsFile })).toMatch(/credentials/);
});

test("a router whose NATS cannot store serves calls, copies none, and says why", async () => {
  const rig = newRig();
  const [[{ url }], primary, shadow] = await Promise.all([rig.nats(1), rig.backend(), rig.backend()]);
  const shadows = [{ name: "next", url: shadow.url, percent: 100 }];
  const routes = [{ name: "voice", protocol: "openai-live", primary: { url: primary.url }, shadows }];
  const router = await rig.router("a", { routes, fleet: { servers: [url], lease: "1s" } });
  const call = await rig.call(router.url);
  await waitFor(async () => /not storing.*replicas.*`fleet.replicas`/.test(await router.command("status")));
  expect([await call.hangUp(), shadow.lastFrameMs]).toEqual([0, 0]);

  await router.serve.crash();
  const otherKey = rig.router("a", { routes, fleet: { servers: [url], callKey: "x".repeat(32) } });
  await expect(otherKey).rejects.toThrow("`fleet.callKey` is not the key in");
});
