// A fleet of three routers and three NATS servers on loopback, with the default lease: how fast a kill reaches every
// router, and what callers and shadows lose when parts go. Callers and backends are simulated, in this process.
import { setTimeout as sleep } from "node:timers/promises";
import { Rig, settled, waitFor } from "../support/fleet.ts";

const CALLS_EACH = 20;
const KILLS = 12;

const rig = new Rig();
const since = (startMs: number): number => Math.round(performance.now() - startMs);

try {
  const [nodes, primary, shadow] = await Promise.all([rig.nats(3), rig.backend(), rig.backend()]);
  const shadows = [{ name: "next", url: shadow.url, percent: 100 }];
  const routes = [{ name: "voice", protocol: "openai-live", primary: { url: primary.url }, shadows }];
  const config = { routes, fleet: { servers: nodes.map(({ url }) => url) } };
  let routers = await Promise.all(["a", "b", "c"].map((name) => rig.router(name, config)));
  await settled(routers);

  const call = async (some) => {
    const calls = await Promise.all(some.flatMap(({ url }) => Array.from({ length: CALLS_EACH }, () => rig.call(url))));
    await sleep(600);
    return calls;
  };
  const hangUp = async (calls) => {
    const lost = await Promise.all(calls.map((it) => it.hangUp()));
    await waitFor(() => shadow.open() === 0);
    return { "frames sent": calls.reduce((sum, { sent }) => sum + sent, 0), lost: lost.reduce((a, b) => a + b) };
  };

  const kills = [];
  for (let round = 0; round < KILLS; round++) {
    const { admin } = routers[round % routers.length];
    const calls = await call(routers);
    const sentMs = performance.now();
    const outcome = await admin.post<any>("/api/kill", { selector: {} });
    const answerMs = since(sentMs);
    await hangUp(calls);
    const confirmed = outcome.routers.filter((it) => it.confirmed).length;
    kills.push({ lastFrameMs: Math.max(0, Math.round(shadow.lastFrameMs - sentMs)), answerMs, ...outcome, confirmed });
    await admin.post("/api/restore", { selector: {} });
  }
  const each = (key) =>
    kills
      .map((kill) => kill[key])
      .toSorted((a, b) => a - b)
      .join(" ");
  console.table({
    "request to the last frame at any shadow, ms (target 100)": each("lastFrameMs"),
    "request to the answer, ms": each("answerMs"),
    "legs ended": each("legsEnded"),
    "routers that confirmed": each("confirmed"),
  });

  const rows = [];
  const lose = async (what: string, fault: () => Promise<unknown>) => {
    const calls = await call(routers);
    const [copied, startMs] = [shadow.open(), performance.now()];
    await fault();
    rows.push({ what, ms: since(startMs), "legs before": copied, after: shadow.open(), ...(await hangUp(calls)) });
  };

  const streamLeader = nodes.find((node) => /new stream leader for '[^']*KV_/.test(node.log()))!;
  await lose("the NATS node that leads the bucket, to storing again", async () => {
    await streamLeader.crash();
    await sleep(2500);
    await settled(routers);
  });
  await streamLeader.start();

  const leader = await settled(routers);
  routers = routers.filter((router) => router !== leader);
  await lose("the controller, to a new one", () => leader.serve.crash().then(() => settled(routers)));
  await lose("all of NATS, to the end of shadowing", async () => {
    await Promise.all(nodes.map((node) => node.crash()));
    await waitFor(() => shadow.open() === 0);
  });
  console.table(rows);
} finally {
  await rig.close();
}
