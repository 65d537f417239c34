// Holds recordings to their retention and size while `serve` runs, whether or not it still makes new ones.
import type { Logger } from "../telemetry/log.ts";
import { expireRecordings } from "../telemetry/recordings/folder.ts";
import type { Config } from "./config/load.ts";

const EXPIRE_EVERY_MS = 30_000;

/** Returns what stops it. */
export function keepExpiringRecordings(config: () => Config, log: Logger): () => void {
  let timer: NodeJS.Timeout | undefined;
  let stopped = false;
  async function expire(): Promise<void> {
    const { data, recording } = config();
    await expireRecordings(data, recording, Date.now()).catch((err: unknown) =>
      log.error({ err }, "old recordings could not be erased"),
    );
    if (!stopped) timer = setTimeout(expire, Math.min(EXPIRE_EVERY_MS, Math.max(1000, recording.retention)));
  }
  void expire();
  return () => {
    stopped = true;
    clearTimeout(timer);
  };
}
