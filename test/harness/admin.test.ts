import { request } from "node:http";
import { text } from "node:stream/consumers";
import { pino } from "pino";
import { afterEach, expect, test, vi } from "vitest";
import { z } from "zod";
import { AdminClient, connect } from "../../harness/admin/client.ts";
import { AdminServer } from "../../harness/admin/server.ts";
import { adminSettings } from "../../harness/admin/settings.ts";
import { InputError } from "../../media/errors.ts";

const TOKEN = "test-token";
const authorization = `Bearer ${TOKEN}`;
let server: AdminServer;

async function start(settings = {}) {
  server = new AdminServer(
    adminSettings.parse({ listen: "127.0.0.1:0", ...settings }),
    TOKEN,
    pino({ enabled: false }),
  );
  server.add(
    { method: "GET", path: "/healthz", open: true, handle: () => ({ ok: true }) },
    {
      method: "POST",
      path: "/api/echo/:name",
      handle: ({ params, body, actor }) => ({ ...params, actor, ...body(z.strictObject({ count: z.int() })) }),
    },
    { method: "GET", path: "/api/refuse", handle: () => Promise.reject(new InputError("no_such", "try another")) },
    { method: "GET", path: "/api/crash", handle: () => Promise.reject(new Error("internal detail")) },
    { method: "GET", path: "/api/hang", handle: () => new Promise(() => {}) },
  );
  const url = await server.listen();
  const send = (path, headers = {}, body?) =>
    new Promise<{ status; body }>((resolve, reject) =>
      request(url + path, { method: body === undefined ? "GET" : "POST", headers }, async (response) =>
        resolve({ status: response.statusCode, body: JSON.parse(await text(response)) }),
      )
        .on("error", reject)
        .end(body),
    );
  return { url, send, client: new AdminClient(url, TOKEN) };
}

afterEach(async () => {
  vi.unstubAllEnvs();
  await server.close();
});

test("only open routes answer without the token", async () => {
  const { send } = await start();
  server.ready();
  expect((await send("/healthz")).status).toBe(200);
  for (const headers of [{}, { authorization: "Bearer wrong" }, { authorization: "Bearer " }]) {
    expect((await send("/api/refuse", headers)).status).toBe(401);
    expect((await send("/api/unknown", headers)).status).toBe(401);
  }
});

test("foreign origins and host names are refused, even with the token", async () => {
  const { url, send } = await start({ hosts: ["Admin.example"] });
  const status = async (headers) => (await send("/healthz", { authorization, ...headers })).status;
  expect(await status({ origin: url })).toBe(200);
  expect(await status({ origin: "http://other.example" })).toBe(403);
  expect(await status({ origin: "null" })).toBe(403);
  expect(await status({ host: "other.example" })).toBe(403);
  expect(await status({ host: "admin.example:9464" })).toBe(200);
  expect(await status({ host: "localhost:1" })).toBe(200);
});

test("a handler gets the path's parts, the actor and a checked body", async () => {
  const { client, send } = await start();
  vi.stubEnv("UNDERSTUDY_ACTOR", "Zoë on call");
  expect(await client.post("/api/echo/a%2Fb", { count: 2 })).toEqual({ name: "a/b", actor: "Zoë on call", count: 2 });
  await expect(client.post("/api/echo/a", { cuont: 2 })).rejects.toThrow('cuont: unknown key. Did you mean "count"?');
  expect((await send("/api/echo/a", { authorization }, "{")).body.error.code).toBe("bad_body");
  expect((await send("/api/echo/a", { authorization, "content-length": 2 << 20 }, "")).status).toBe(413);
});

test("errors reach the client with their code, and internal ones without their detail", async () => {
  const { client } = await start();
  await expect(client.get("/api/refuse")).rejects.toMatchObject({ code: "no_such", message: "try another" });
  await expect(client.get("/api/crash")).rejects.toThrow("The log of `understudy serve` has the cause");
  await expect(client.get("/api/echo/a")).rejects.toThrow("takes POST");
  await expect(client.get("/api/later")).rejects.toMatchObject({ code: "starting" });
  server.ready();
  await expect(client.get("/api/later")).rejects.toMatchObject({ code: "not_found" });
  await expect(client.get("/api/hang", 50)).rejects.toThrow("no answer in 0.05 s");
});

test("a URL and a token are enough, with no config", async () => {
  const { url } = await start();
  const options = { config: "absent.yaml", admin: url };
  await expect(connect(options)).rejects.toThrow("UNDERSTUDY_TOKEN");
  await expect(connect({ ...options, admin: "localhost:9464" })).rejects.toThrow("--admin takes a URL");
  vi.stubEnv("UNDERSTUDY_TOKEN", `${TOKEN}\n`);
  expect(await (await connect(options)).post("/api/echo/a", { count: 1 })).toMatchObject({ count: 1 });
});
