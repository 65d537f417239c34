// Starts each relay that the router benchmark compares, pinned with all its processes to the first core.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connect as connectAdmin } from "../../../harness/admin/client.ts";
import { freePort } from "../../support/ports.ts";

const tee = (settings) => [process.execPath, "test/bench/router/ws-tee.js", JSON.stringify(settings)];

function written(folder, name, text) {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

export const RELAYS = {
  understudy({ port, primary, shadow, folder, tls, workers, routes }) {
    const caFile = tls?.certFile;
    const shadows = [{ name: "next", url: shadow, percent: 100, caFile }];
    routes ??= [{ name: "voice", protocol: "openai-live", primary: { url: primary, caFile }, shadows }];
    const config = {
      listen: `127.0.0.1:${port}`,
      admin: { listen: "127.0.0.1:0" },
      logLevel: "warn",
      tls,
      workers,
      routes,
    };
    return [
      process.execPath,
      "dist/harness/cli.js",
      "serve",
      "-c",
      written(folder, "config.json", JSON.stringify(config)),
    ];
  },
  "plain ws tee": (settings) => ["env", "WS_NO_BUFFER_UTIL=1", ...tee({ ...settings, folder: undefined })],
  "tuned ws tee": (settings) => tee({ ...settings, folder: undefined }),
  "tuned, measuring": tee,
  "nginx, no mirror"({ port, primary, folder, tls }) {
    const certificate = tls ? `ssl_certificate ${tls.certFile}; ssl_certificate_key ${tls.keyFile};` : "";
    const config = `daemon off; master_process off; pid ${folder}/pid; error_log stderr; events { worker_connections 4096; }
      http { access_log off; server { listen 127.0.0.1:${port} ${tls ? "ssl" : ""}; ${certificate} location / {
        proxy_pass ${primary.replace("ws", "http")}; proxy_http_version 1.1;
        proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade; } } }`;
    return ["nginx", "-c", written(folder, "nginx.conf", config)];
  },
};

export async function startRelay(name, urls, { tls, workers = 1 }: any) {
  const folder = mkdtempSync(join(tmpdir(), "understudy-bench-"));
  const port = await freePort();
  const files = tls && { certFile: tls.certFile, keyFile: tls.keyFile };
  const command = RELAYS[name]({ ...urls, port, folder, tls: files, workers });
  const child = spawn("taskset", ["-c", "0", ...command], { stdio: ["ignore", "ignore", "inherit"] });
  const exited = once(child, "exit");
  for (let listening = false; !listening;) {
    if (child.exitCode !== null) throw new Error(`${name} did not start. Is ${command[0]} installed?`);
    await sleep(200);
    const probe = connect(port, "127.0.0.1");
    listening = await once(probe, "connect").then(
      () => true,
      () => false,
    );
    probe.destroy();
  }
  // Understudy tries its port before its workers listen on it.
  await sleep(1000);
  return {
    url: `${tls ? "wss" : "ws"}://127.0.0.1:${port}`,
    pid: child.pid,
    /** Makes the store insert what it holds, and returns how many frames it has. */
    async storedFrames() {
      if (name !== "understudy") return undefined;
      const admin = await connectAdmin({ config: join(folder, "config.json") });
      const answer: any = await admin.post("/api/sql", { sql: "SELECT count() FROM frames", format: "csv" });
      return Number(/\d+/.exec(JSON.stringify(answer))[0]);
    },
    async stop() {
      child.kill("SIGINT");
      await exited;
      rmSync(folder, { recursive: true });
    },
  };
}
