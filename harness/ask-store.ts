// Reaches the store from a command: through `serve` while it runs, since only one process may open it, else directly.
import { InputError } from "../media/errors.ts";
import type { Store } from "../telemetry/store/store.ts";
import { connect, type AdminOptions } from "./admin/client.ts";

/** Longer than the store's own limits, so that those are what the user hears of. */
const TIMEOUT_MS = 180_000;

export async function askStore<Answer>(
  options: AdminOptions,
  served: { path: string; body: object },
  direct: (store: Store, dataFolder: string) => Promise<Answer>,
): Promise<Answer> {
  try {
    return await (await connect(options)).post<Answer>(served.path, served.body, TIMEOUT_MS);
  } catch (error) {
    if (options.admin !== undefined || !(error instanceof InputError && error.code === "not_running")) throw error;
  }
  const [{ Store }, { locateData }, { locateServer }] = await Promise.all([
    import("../telemetry/store/store.ts"),
    import("./config/locate.ts"),
    import("./config/locate-server.ts"),
  ]);
  const data = locateData(options.config);
  return Store.read(data, (store) => direct(store, data), locateServer(options.config));
}
