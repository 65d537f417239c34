// Whether memory stays flat over a real soak of router, pipelines and generator, with every call shadowed and recorded.
// `npm run bench -- soak [DURATION [SESSIONS]]`
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { startBackend } from "../../harness/simulation/backend.ts";
import { entryPath } from "../../media/entry.ts";
import { processTree } from "../support/processes.ts";

const [duration = "30m", sessions = "20"] = process.argv.slice(2);
const protocol = "openai-live";
const cwd = mkdtempSync(join(tmpdir(), "understudy-soak-"));
const [primary, candidate] = await Promise.all([1, 2].map(() => startBackend({ engine: "simulated" })));
const shadows = [{ name: "next", url: candidate.url, percent: 100 }];
const config = {
  listen: "127.0.0.1:0",
  admin: { listen: "127.0.0.1:0" },
  workers: 1,
  logLevel: "warn",
  recording: { percent: 100, keep: "audio", maxMiB: 512 },
  routes: [{ name: "voice", protocol, primary: { url: primary.url }, shadows }],
};
writeFileSync(join(cwd, "understudy.yaml"), JSON.stringify(config));

const cli = entryPath("harness/cli");
const serve = spawn(process.execPath, [cli, "serve"], { cwd, stdio: ["ignore", "pipe", "inherit"] });
try {
  const url = await new Promise((resolve, reject) => {
    createInterface(serve.stdout).on("line", (line) => line.startsWith("Callers: ") && resolve(line.split(" ")[1]));
    serve.once("exit", () => reject(new Error("serve ended")));
  });
  const worker = processTree(serve.pid).find(({ command }) => command.includes("worker.js"));
  const watched = {
    "router, whole": serve.pid,
    "router's worker": worker.pid,
    primary: primary.pid,
    candidate: candidate.pid,
  };
  const soak = ["load", "soak", "--url", url, "--protocol", protocol, "--sessions", sessions, "--duration", duration];
  // `exec` keeps the shell's process id, so the generator can be told to watch itself.
  const script = 'echo "process $$: generator"; exec "$@" $$';
  for (const [name, pid] of Object.entries(watched)) console.log(`process ${pid}: ${name}`);
  const words = [process.execPath, cli, ...soak, "--pid", ...Object.values(watched).map(String)];
  [process.exitCode] = await once(spawn("sh", ["-c", script, "sh", ...words], { cwd, stdio: "inherit" }), "exit");
} finally {
  if (serve.kill("SIGINT")) await once(serve, "exit");
  await Promise.all([primary.close(), candidate.close()]);
  rmSync(cwd, { recursive: true, force: true });
}
