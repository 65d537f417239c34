// Assembles the reference voice backend and starts it listening.
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { formOf, isSignallingPath } from "../media/calls/forms.ts";
import { systemClock as clock } from "../media/clock.ts";
import { InputError, messageOf } from "../media/errors.ts";
import type { Logger } from "../telemetry/log.ts";
import type { App } from "./app/call.ts";
import { startApp } from "./app/client.ts";
import { appSettings } from "./app/settings.ts";
import { Door, SERVED } from "./door.ts";
import type { StartEngine } from "./engine.ts";
import { FaultSet, type Fault } from "./faults.ts";
import { FeatureKills, pollKills } from "./features.ts";
import { controlRoutes, listen, publicRoutes } from "./http.ts";
import { Pool } from "./pool.ts";
import { SaveBacklog } from "./save-backlog.ts";
import { poolSettingsOf, type PipelineSettings } from "./settings.ts";
import { simulatedHelper } from "./simulated/helper.ts";
import type { WebRtcDoor } from "./webrtc.ts";

const SCALE_EVERY_MS = 1000;
const LOADING_POLL_MS = 20;

export interface Pipeline {
  /** `ws://HOST:PORT`, to which a dialect's path is added. */
  url: string;
  /** Says what each engine runs. */
  configUrl: string;
  /** Present when the control endpoint is on. */
  controlUrl?: string;
  pool: Pool;
  /** Replaces the faults in force. */
  setFaults(faults: readonly Fault[]): void;
  /** Ends every session properly. Idempotent. */
  close(): Promise<void>;
}

/** Only the kind in use is loaded, since each takes time and memory. */
async function loadEngine(settings: PipelineSettings, faults: FaultSet, log: Logger): Promise<StartEngine> {
  switch (settings.engine) {
    case "local":
      return (await import("./local/engine.ts")).prepareLocal(settings.local, log);
    case "simulated":
      return (await import("./simulated/engine.ts")).simulatedEngine(settings.simulated, faults, clock);
    case "remote":
      if (!settings.remote)
        throw new InputError("no_remote", "The remote engine needs `remote: { url }` in the settings file.");
      return (await import("./remote/engine.ts")).remoteEngine(settings.remote);
  }
}

async function loadApp(settings: PipelineSettings, faults: FaultSet, log: Logger): Promise<App> {
  if (settings.engine === "simulated" && !settings.app) return simulatedHelper(settings.simulated, faults, clock);
  return startApp(settings.app ?? appSettings.parse({}), log);
}

async function untilLoaded(pool: Pool): Promise<void> {
  const first = pool.instances.map(({ engine }) => engine);
  while (first.some(({ state }) => state === "loading")) await sleep(LOADING_POLL_MS);
  if (first.some(({ state }) => state === "failed")) {
    throw new InputError("engine_failed", "An engine failed to load. Check its settings, and the log above.");
  }
}

/** Resolves once the first engines are ready and it is listening. */
export async function startPipeline(settings: PipelineSettings, log: Logger): Promise<Pipeline> {
  const faults = new FaultSet(settings.faults);
  const startEngine = await loadEngine(settings, faults, log);
  const app = await loadApp(settings, faults, log);
  const backlog = new SaveBacklog(faults, clock);
  backlog.delay(app);
  const pool = new Pool(poolSettingsOf(settings), startEngine, faults);
  const features = new FeatureKills(settings.admin?.labels);
  const stopPolling = settings.admin && pollKills(settings.admin, features, clock, log);
  const scaling = clock.every(SCALE_EVERY_MS, (nowMs) => pool.scale(nowMs));
  const backend = { settings, clock, log, pool, app, features };
  const door = new Door(backend, faults);
  let webrtc: Promise<WebRtcDoor> | undefined;
  const openWebRtc = (): Promise<WebRtcDoor> =>
    (webrtc ??= import("./webrtc.ts").then(({ WebRtcDoor }) => WebRtcDoor.open(backend, door)));
  const sessions = (): number => pool.instances.reduce((sum, { seats }) => sum + seats, 0);
  const routes = publicRoutes(pool, { sessions, unsaved: () => backlog.length });
  const server = createServer((request, response) => {
    const dialect = SERVED.find(({ name }) => isSignallingPath(formOf(name)!, request.url!.split("?")[0]!));
    if (!dialect || !["POST", "OPTIONS"].includes(request.method!)) return routes(request, response);
    openWebRtc()
      .then((opened) => opened.handle(dialect, request, response))
      .catch((error: unknown) => {
        log.warn({ reason: messageOf(error) }, "a WebRTC offer could not be handled");
        response.destroy();
      });
  });
  const control = createServer(controlRoutes(pool, faults));
  server.on("upgrade", (request, socket, head) => void door.admit(request, socket, head));

  async function shutDown(): Promise<void> {
    scaling.cancel();
    stopPolling?.();
    for (const each of [server, control]) each.close().closeAllConnections();
    await door.close();
    await Promise.allSettled([webrtc?.then((opened) => opened.close())]);
    backlog.close();
    pool.close();
    await app.close();
  }
  let closing: Promise<void> | undefined;
  const close = (): Promise<void> => (closing ??= shutDown());

  try {
    // Loading WebRTC takes time and memory, so unless it has a port of its own that waits for the first offer.
    await Promise.all([untilLoaded(pool), settings.webrtc.listen.port > 0 && openWebRtc()]);
    const address = await listen(server, settings.listen);
    return {
      url: `ws://${address}`,
      configUrl: `http://${address}/config`,
      controlUrl: settings.control && `http://${await listen(control, settings.control)}`,
      pool,
      setFaults: (list) => void (faults.list = list),
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}
