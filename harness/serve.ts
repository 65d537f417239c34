// Assembles a running router: the admin API, launch control, the store and the media workers.
import { availableParallelism } from "node:os";
import { messageOf } from "../media/errors.ts";
import type { Address } from "../media/units.ts";
import type { Cause } from "../shadow/launch/audit.ts";
import { Controller } from "../shadow/launch/controller.ts";
import { createLogger } from "../telemetry/log.ts";
import { Metrics } from "../telemetry/metrics/registry.ts";
import { Store } from "../telemetry/store/store.ts";
import { tracesWanted } from "../telemetry/traces/wanted.ts";
import { Activity } from "./activity.ts";
import { callRoutes } from "./admin/calls.ts";
import { claimFolder } from "./admin/claim.ts";
import { AdminClient } from "./admin/client.ts";
import { consoleRoutes } from "./admin/console.ts";
import { checkingFirst, knownGoodRoutes } from "./admin/known-good.ts";
import { launchRoutes, withReason } from "./admin/launch.ts";
import { reportRoutes } from "./admin/report.ts";
import { AdminServer } from "./admin/server.ts";
import { statusRoutes } from "./admin/status.ts";
import { tapRoutes } from "./admin/taps.ts";
import { watchCertificate } from "./certificate-watch.ts";
import { controlConfig } from "./config/control.ts";
import type { Config } from "./config/load.ts";
import { DataFolder } from "./data-folder.ts";
import { drain } from "./drain.ts";
import { DriftWatch } from "./drift-watch.ts";
import { fleetHost } from "./fleet-host.ts";
import { keepGates } from "./kept-gates.ts";
import { keepExpiringRecordings } from "./recording-upkeep.ts";
import { LiveConfig } from "./reload.ts";
import { keepTakingKills } from "./waiting-kills.ts";
import { Workers } from "./workers.ts";

export interface Serving {
  /** Where callers connect. */
  address: Address;
  admin: AdminClient;
  controller: Controller;
  store: Store;
  workers: Workers;
  reload: LiveConfig["reload"];
  /** Resolves when the calls have ended by themselves, or their time is up. */
  drain(): Promise<void>;
  /** Ends the calls, stores the last records and gives up the data folder. */
  close(): Promise<void>;
}

export async function serve(config: Config): Promise<Serving> {
  const closers: (() => unknown)[] = [];
  let closing: Promise<void> | undefined;
  const closeAll = async (): Promise<void> => {
    for (const closeOne of closers.toReversed()) await closeOne();
  };
  const close = (): Promise<void> => (closing ??= closeAll());
  try {
    return { ...(await assemble(config, (closer) => closers.push(closer))), close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** Each part hands its closer to `onClose` as it starts. They close in the opposite order. */
async function assemble(config: Config, onClose: (closer: () => unknown) => void): Promise<Omit<Serving, "close">> {
  const log = createLogger("main", config.logLevel);
  const folder = new DataFolder(config.data);
  const { adminToken, callKey } = folder.prepare(config.fleet?.callKey);
  const server = new AdminServer(config.admin, adminToken, log);
  onClose(() => server.close());
  const { url, release } = await claimFolder(folder, server, config.admin.listen);
  onClose(release);

  const store = Store.open({ folder: config.data, settings: config.store, log });
  onClose(() => store.close());
  const metrics = new Metrics();
  metrics.watchStore(() => store.health());
  const traces = tracesWanted(process.env)
    ? new (await import("../telemetry/traces/exporter.ts")).TraceExporter(log)
    : undefined;
  onClose(() => traces?.close());
  const activity = new Activity();
  const fleet = config.fleet && new (await import("../shadow/fleet/fleet.ts")).Fleet(config.fleet, log);
  const controller = await Controller.open({ folder: config.data, config: controlConfig(config), log, peers: fleet });
  onClose(() => controller.close());
  onClose(() => fleet?.close());
  onClose(await keepTakingKills(config.data, controller, log));

  const forRouter = (settings: Config) => ({ settings, meters: settings.meters, configHash: settings.hash });
  const workers = await Workers.start({
    ...forRouter(config),
    count: config.workers ?? availableParallelism(),
    folder: config.data,
    callKey,
    logLevel: config.logLevel,
    policy: controller.policy(),
    log,
    onBatch(batch) {
      (fleet ?? controller).take(batch);
      activity.batch(batch);
      store.write(batch);
    },
    onMetrics(pid, delta) {
      activity.metrics(delta);
      metrics.add(pid, delta);
    },
    onSpans: (spans) => traces?.add(spans),
    onExit: (pid) => metrics.retire(pid),
    confirmPlace: fleet && ((name, most) => fleet.claim(name, most)),
  });
  onClose(() => workers.close());
  // A waiting kill may have been taken while they were starting.
  void workers.setPolicy(controller.policy());
  void controller.run(fleet?.apply ?? ((policy) => workers.setPolicy(policy)), store.query);
  controller.audit.record({ actor: "serve", action: "serve", text: `started with config ${config.hash}` });

  keepGates(config, log);
  const live = new LiveConfig(config, controller.audit, async (next: Config, cause: Cause) => {
    await workers.reconfigure(forRouter(next));
    keepGates(next, log);
    return controller.configure(controlConfig(next), cause);
  });
  const renewed = (): void =>
    void workers.reconfigure(forRouter(live.current)).then(
      () => log.info("the certificate was reloaded"),
      (error: unknown) =>
        log.warn({ cause: messageOf(error) }, "the certificate changed, but the old one stays in use"),
    );
  onClose(watchCertificate(config.tls, renewed));
  onClose(keepExpiringRecordings(() => live.current, log));
  const reload: Serving["reload"] = (cause) => live.reload(cause);
  const drift = new DriftWatch({
    config: () => live.current,
    hashKey: callKey,
    controller,
    workers,
    share: fleet && (() => fleet.shareBlessings()),
  });
  onClose(() => drift.close());
  fleet?.join(fleetHost({ live, controller, workers, store, drift, callKey }));
  server.add(
    ...statusRoutes({ live, controller, workers, store, metrics, activity, fleet }),
    ...checkingFirst(drift, launchRoutes(controller, fleet?.commands ?? controller)),
    ...knownGoodRoutes(drift),
    ...consoleRoutes({ live, controller, workers, store, metrics, activity, drift, fleet }),
    ...callRoutes({ live, controller, workers, store, fleet, callKey }),
    ...tapRoutes(workers),
    ...reportRoutes({ store, config: () => live.current }),
    { method: "POST", path: "/api/reload", handle: ({ body, actor }) => reload({ actor, ...body(withReason) }) },
  );
  server.ready();
  return {
    address: workers.address,
    admin: new AdminClient(url, adminToken),
    controller,
    store,
    workers,
    reload,
    drain: () => drain(workers, controller, live, fleet),
  };
}
