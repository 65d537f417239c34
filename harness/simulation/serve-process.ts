// `understudy serve` as a process of its own, so that it can be frozen, or timed from outside.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { entryPath } from "../../media/entry.ts";
import { parseObject, type JsonObject } from "../../media/json.ts";
import { connect, type AdminClient } from "../admin/client.ts";

const MAX_LOG_LINES = 1000;

export interface ServeProcess {
  /** Where callers connect. */
  url: string;
  admin: AdminClient;
  /** What it and its workers have logged, oldest first. */
  log: JsonObject[];
  /** Stops and resumes the main process. Its media workers run on. */
  freeze(): void;
  thaw(): void;
  close(): Promise<void>;
}

export async function startServe(configFile: string): Promise<ServeProcess> {
  const child = spawn(process.execPath, [entryPath("harness/cli"), "serve", "-c", configFile], {
    stdio: ["ignore", "pipe", "pipe"],
  });
  const closed = once(child, "close");
  const log: JsonObject[] = [];
  createInterface(child.stderr).on("line", (line) => {
    if (log.push(parseObject(line) ?? { msg: line }) > MAX_LOG_LINES) log.shift();
  });
  const thaw = (): void => void child.kill("SIGCONT");
  const stop = (): void => {
    thaw();
    child.kill("SIGINT");
  };
  process.once("exit", stop);
  async function close(): Promise<void> {
    process.off("exit", stop);
    stop();
    await closed;
  }

  try {
    const announced = once(createInterface(child.stdout), "line");
    const [line] = await Promise.race([announced, closed]);
    const url = /ws:\S+/.exec(String(line))?.[0];
    if (!url) throw new Error(`serve did not start: ${log.map(({ msg }) => msg).join(" ")}`);
    return {
      url,
      admin: await connect({ config: configFile }),
      log,
      freeze: () => void child.kill("SIGSTOP"),
      thaw,
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}
