// A real router, in this process, with its records kept in memory.
import { onTestFinished } from "vitest";
import { systemClock } from "../../media/clock.ts";
import { Router } from "../../shadow/router/router.ts";
import { routerSettings } from "../../shadow/router/settings.ts";
import { createLogger } from "../../telemetry/log.ts";
import { meterSettings } from "../../telemetry/meters/settings.ts";
import { Collector } from "../../telemetry/metrics/collector.ts";
import { eventually, startBackend } from "./peers.ts";
import { freePort } from "./ports.ts";

/** `config` holds the router's keys of a config file. Every shadow gets all sessions until `setPolicy` says otherwise. */
export async function startRouter({ utilization = () => 0, data, ports, ...config }: any) {
  const settings = routerSettings.parse(config);
  const records = { frames: [], turn: [], leg: [], session: [], event: [], evidence: [] };
  const keep = (kind) => (record) => void records[kind].push(structuredClone(record));
  const sink = Object.fromEntries(Object.keys(records).map((kind) => [kind, keep(kind)])) as any;
  const places = { claim: async () => true, release() {} };
  const log = createLogger("router", "error");
  const router = new Router(
    { settings, meters: meterSettings.parse({}), configHash: "test", callKey: "key", data },
    { clock: systemClock, log, sink, metrics: new Collector(), places, utilization, ...ports },
  );
  const shadows = settings.routes.flatMap((route) => route.shadows);
  const shares = Object.fromEntries(shadows.map(({ name }) => [name, { percent: 100, step: "" }]));
  router.setPolicy({ shares, kills: [] });
  const lease = setInterval(() => router.renewLease(), 200);
  const port = await freePort();
  await router.listen({ host: "127.0.0.1", port });
  onTestFinished(async () => {
    clearInterval(lease);
    await router.close();
  });
  return { router, records, shares, lease, port, url: `${settings.tls ? "wss" : "ws"}://127.0.0.1:${port}` };
}

/** A router with one Live route, its primary and one shadow named `next`. */
export async function startMirror({ primary, shadow, route, next, ...config }: any = {}) {
  primary ??= await startBackend();
  shadow ??= await startBackend();
  const shadows = [{ name: "next", url: shadow.url, ...next }];
  const routes = [{ name: "voice", protocol: "openai-live", primary: { url: primary.url }, shadows, ...route }];
  const started = await startRouter({ routes, ...config });
  const ended = (leg) =>
    eventually(() => started.records.leg.find(({ labels }) => labels.leg === leg) ?? Promise.reject(new Error(leg)));
  return { ...started, primary, shadow, ended };
}
