// How long each command takes as a user runs it, on a small input and on one ten times larger.
//   npm run bench -- commands
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { stringify } from "yaml";
import { entryPath } from "../../media/entry.ts";
import { Store } from "../../telemetry/store/store.ts";
import { scratchFolder } from "../support/stored.ts";
import { fill } from "./stored-traffic.ts";

const cli = entryPath("harness/cli");
const times: Record<string, Record<string, number>> = {};
const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** For each unit of `scale`: 1.35 million stored frames, 10 routes and 2,000 fields to compare. */
async function prepare(cwd, scale) {
  const store = Store.open({ folder: join(cwd, "understudy-data") });
  await fill(store, 1.35 * scale);
  await store.close();
  const url = "ws://127.0.0.1:9";
  const routes = many(10 * scale, (index) => ({
    name: index === 0 ? "voice" : `route${index}`,
    path: `/${index}`,
    protocol: "openai-live",
    primary: { url },
    shadows: [{ name: index === 0 ? "next" : `next${index}`, url, percent: 100 }],
  }));
  const fields = (changed) => ({
    engines: many(1000 * scale, (index) => ({ id: index, batch: index % 100 ? 8 : changed })),
  });
  const config = { listen: "127.0.0.1:0", admin: { listen: "127.0.0.1:0" }, workers: 1, logLevel: "warn", routes };
  for (const [name, value] of Object.entries({ understudy: config, good: fields(8), deployed: fields(9) })) {
    writeFileSync(join(cwd, `${name}.yaml`), stringify(value));
  }
}

for (const [size, scale] of Object.entries({ "small, ms": 1, "ten times, ms": 10 })) {
  const { folder: cwd, remove } = scratchFolder();
  await prepare(cwd, scale);
  async function time(name, work) {
    const startMs = performance.now();
    await work();
    (times[name] ??= {})[size] = Math.round(performance.now() - startMs);
  }
  const run = (words, note = "", exitCode = 0) =>
    time(words.join(" ") + note, async () => {
      const { code = 0, stderr } = await promisify(execFile)(process.execPath, [cli, ...words], { cwd }).catch(
        (error) => error,
      );
      if (code !== exitCode) throw new Error(`${words.join(" ")} exited with ${code}: ${stderr}`);
    });

  await run(["config", "diff", "good.yaml", "deployed.yaml"], "", 1);
  await run(["report"], " (serve is down)");
  const serve = spawn(process.execPath, [cli, "serve"], { cwd, stdio: ["ignore", "pipe", "inherit"] });
  try {
    await time("serve, until it takes calls", () => once(serve.stdout, "data"));
    await run(["sql", "SELECT 1"], " (the store opens)");
    await run(["sql", "SELECT quantile(0.99)(frame_ms) FROM frames"]);
    for (const line of ["report", "report --by region,engine", "report --html report.html", "status", "config check"]) {
      await run(line.split(" "));
    }
    for (const line of ["kill all", "restore all", "forget call-1"]) await run(line.split(" "));
  } finally {
    serve.kill("SIGINT");
    await once(serve, "exit");
    remove();
  }
}
console.table(times);
