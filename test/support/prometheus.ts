// A real Prometheus on loopback, for the length of one test.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { onTestFinished, vi } from "vitest";

export const PATIENCE = { timeout: 45_000, interval: 200 };

/** Runs on the `prometheus.yml` in `folder`, and returns a function that asks its HTTP API. */
export async function startPrometheus(folder) {
  const flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"];
  const prometheus = spawn("prometheus", flags, { cwd: folder, stdio: ["ignore", "ignore", "pipe"] });
  const closed = once(prometheus, "close");
  onTestFinished(async () => {
    prometheus.kill("SIGKILL");
    await closed;
  });
  let log = "";
  prometheus.stderr.on("data", (text) => (log += text));
  const address = await vi.waitUntil(() => /Listening on" address=(\S+)/.exec(log)?.[1], PATIENCE);
  return async (path, parameters = {}): Promise<any> =>
    (await fetch(`http://${address}/api/v1/${path}?${new URLSearchParams(parameters)}`)).json();
}
