import { expect, test } from "vitest";
import { Workspace } from "../support/cli.ts";
import { eventually, liveCall, speak, startBackend, tone } from "../support/peers.ts";
import { freePort } from "../support/ports.ts";
import { processTree } from "../support/processes.ts";

async function serving({ shadow: shadowKeys, ...config }: any = {}) {
  const [primary, shadow] = [await startBackend(), await startBackend()];
  const shadows = [{ name: "next", url: shadow.url, percent: 100, ...shadowKeys }];
  const workspace = new Workspace();
  workspace.configure({
    routes: [{ name: "v", protocol: "openai-live", primary: { url: primary.url }, shadows }],
    ...config,
  });
  return { primary, shadow, workspace, ...(await workspace.serve()) };
}

async function expectHeard(caller, peer) {
  const before = peer.messages.length;
  speak(caller, tone(10));
  await eventually(() => expect(peer.messages).toHaveLength(before + 10));
}

test("maxSessions holds over all workers, a place is free again after its call, and metrics add up", async () => {
  const { url, shadow, admin } = await serving({ workers: 2, shadow: { maxSessions: 3 } });
  const metrics = async () => (await fetch(`${admin.url}/metrics`)).text();
  const callers = await Promise.all(Array.from({ length: 12 }, () => liveCall(url)));
  await eventually(async () => expect(await metrics()).toMatch(/decisions_total\{.*reason="cap".*\} 9\n/));
  await eventually(async () => expect(await metrics()).toMatch(/sessions_open\{.*leg="primary".*\} 12\n/));
  await eventually(() => expect(shadow.peers).toHaveLength(3));

  for (const caller of callers) caller.socket.close();
  await eventually(async () => expect(await metrics()).toMatch(/sessions_open\{.*leg="next".*\} 0\n/));
  await liveCall(url);
  await shadow.peer(3);
});

test("a killed store costs a call nothing, and its records are stored when the store is back", async () => {
  const { url, primary, status, workspace } = await serving();
  const caller = await liveCall(url);
  const pid = await eventually(async () => (await status()).store.pid ?? Promise.reject(new Error("no store")));
  process.kill(pid, "SIGKILL");
  await expectHeard(caller, primary.peers[0]);
  caller.socket.close();
  await eventually(async () => {
    const { out } = await workspace.run("report --json");
    expect(JSON.parse(out).rows).toContainEqual(expect.objectContaining({ leg: "primary", metric: "setup", count: 1 }));
  });
});

test("a killed worker is replaced", async () => {
  const { url, child, primary } = await serving();
  const lost = await liveCall(url);
  process.kill(processTree(child.pid).find(({ command }) => command.includes("worker.js")).pid, "SIGKILL");
  expect(await lost.closed).toMatchObject({ code: 1006 });
  await expectHeard(await eventually(() => liveCall(url)), primary.peers[1]);
});

test("calls outlive the main process, unshadowed, and the next one takes the port over", async () => {
  const { url, stop, child, primary, shadow, workspace } = await serving({ listen: `127.0.0.1:${await freePort()}` });
  const before = await liveCall(url);
  const copy = await shadow.peer();
  const { pid } = processTree(child.pid).find(({ command }) => command.includes("worker.js"));
  await stop("SIGKILL");
  await copy.closed;
  const during = await liveCall(url);

  await workspace.serve();
  await liveCall(url);
  await shadow.peer(1);
  await expectHeard(before, primary.peers[0]);
  await expectHeard(during, primary.peers[1]);
  expect(shadow.peers).toHaveLength(2);

  for (const caller of [before, during]) caller.socket.close();
  await eventually(() => expect(processTree(pid)).toEqual([]));
});
