import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { configWith, World } from "../../support/launch.ts";

async function webhook(answer) {
  const received = [];
  const server = createServer(async (request, response) => {
    received.push({ path: request.url, key: request.headers["x-key"], ...((await json(request)) as object) });
    answer(response, received.length);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => (server.close(), server.closeAllConnections()));
  const url = `http://127.0.0.1:${(server.address() as any).port}/hook`;
  return { received, settings: { webhook: { url, headers: { "x-key": "k" } } } };
}

test("the audit log says who changed what, when and why, and only grows", async () => {
  const world = await World.start();
  await world.controller.command("next", "start", { actor: "ops", reason: "release 12\n{}" });
  await world.controller.close();
  await world.boot(configWith({}));
  await world.controller.kill({}, { actor: "on call" });
  expect(await world.audit()).toMatchObject([
    {
      time: new Date(world.now()).toISOString(),
      actor: "ops",
      action: "started",
      shadow: "next",
      reason: "release 12\n{}",
    },
    { actor: "on call", action: "kill", text: "all" },
    { actor: "on call", action: "killed", shadow: "next" },
  ]);
});

test("the webhook hears each change in order, is tried again, and is not followed elsewhere", async () => {
  const { received, settings } = await webhook((response, count) =>
    response.writeHead(count === 1 ? 307 : 200, { location: "/elsewhere" }).end(),
  );
  const world = await World.start({}, {}, settings);
  await world.command("start");
  await world.command("abort");
  await expect.poll(() => received.length, { timeout: 30_000 }).toBe(3);
  expect(received.map(({ path, key, action }) => `${path} ${key} ${action}`)).toEqual([
    "/hook k started",
    "/hook k started",
    "/hook k aborted",
  ]);
  expect(received[0].text).toBe("next started: Step 1 of 3: copying 10%.");
});

test("a webhook that never answers holds up neither a change nor shutting down", async () => {
  const { received, settings } = await webhook(() => {});
  const world = await World.start({}, {}, settings);
  await world.command("start");
  await expect.poll(() => received.length, { timeout: 30_000 }).toBe(1);
  await world.command("abort");
  expect([world.percent, received.length]).toEqual([0, 1]);
  await world.controller.close();
});
