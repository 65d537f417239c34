// A reference pipeline in a process of its own, on a free loopback port.
import { fork } from "node:child_process";
import { createBirpc } from "birpc";
import type { z } from "zod";
import { entryPath } from "../../media/entry.ts";
import { faults } from "../../pipeline/faults.ts";
import { pipelineSettings } from "../../pipeline/settings.ts";
import type { BackendCalls } from "./backend-process.ts";

const CLOSE_TIMEOUT_MS = 5000;

export type BackendSettings = z.input<typeof pipelineSettings>;

export interface Backend {
  url: string;
  configUrl: string;
  pid: number;
  controlUrl?: string;
  /** Replaces the faults in force. */
  setFaults(list: z.input<typeof faults>): Promise<void>;
  /** From now on drains its oldest engine at this interval, as a rolling restart does. */
  replaceEngines(everyMs: number): Promise<void>;
  /** Ends the process with no goodbye to its sessions. */
  kill(): void;
  /** Resolves when the process has gone. Idempotent. */
  close(): Promise<void>;
}

export async function startBackend(given: BackendSettings): Promise<Backend> {
  const settings = pipelineSettings.parse({ listen: "127.0.0.1:0", ...given });
  const child = fork(entryPath("harness/simulation/backend-process"), { execArgv: [], serialization: "advanced" });
  const calls = createBirpc<BackendCalls>(
    {},
    { post: (message) => child.send(message), on: (receive) => child.on("message", receive) },
  );
  child.on("error", (error) => calls.$close(error));
  const exited = new Promise((resolve) => child.once("exit", resolve));
  void exited.then(() => calls.$close(new Error("A simulated backend has stopped.")));

  const kill = (): void => void child.kill("SIGKILL");

  async function close(): Promise<void> {
    const deadline = setTimeout(kill, CLOSE_TIMEOUT_MS);
    if (child.connected) child.disconnect();
    await exited;
    clearTimeout(deadline);
  }

  try {
    return {
      ...(await calls.start(settings)),
      pid: child.pid!,
      setFaults: (list) => calls.setFaults(faults.parse(list)),
      replaceEngines: (everyMs) => calls.replaceEngines(everyMs),
      kill,
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}
