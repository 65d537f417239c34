// The packed tarball, outside the checkout. It can see the packages that it declares, and no development dependency.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { until } from "../support/cli.ts";

const scratch = mkdtempSync(join(tmpdir(), "understudy-package-"));
const [source, app] = [join(scratch, "source"), join(scratch, "app")];
const installed = join(app, "node_modules/understudy-voice");
const manifest = JSON.parse(readFileSync("package.json", "utf8"));
const cli = join(installed, manifest.bin.understudy);

async function run(program, args, cwd = app) {
  const { stdout } = await promisify(execFile)(program, args, { cwd }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

function start(line) {
  const child = spawn(cli, line.split(" "), { cwd: app, stdio: ["ignore", "pipe", "inherit"] });
  const closed = once(child, "close");
  let out = "";
  child.stdout.on("data", (chunk) => (out += chunk));
  onTestFinished(async () => void (child.kill("SIGINT"), await closed));
  return (pattern) => until(() => pattern.exec(out)?.[0]);
}

function place(file, text) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
}

beforeAll(async () => {
  // Packing builds, so it is done in a copy: other tests are running from this dist/.
  cpSync(".", source, { recursive: true, filter: (path) => !/^(\.git|node_modules|dist|test)$/.test(path) });
  symlinkSync(resolve("node_modules"), join(source, "node_modules"));
  place(join(source, "dist/harness/commands/stale.js"), "export function define() {}");
  await run("npm", ["pack", "--pack-destination", scratch], source);

  place(join(app, "package.json"), '{"type":"module"}');
  mkdirSync(installed, { recursive: true });
  await run(
    "tar",
    ["-xzf", join(scratch, `${manifest.name}-${manifest.version}.tgz`), "--strip-components=1"],
    installed,
  );
  for (const name of Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies })) {
    const link = join(app, "node_modules", name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(resolve("node_modules", name), link);
  }
}, 180_000);
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

test("every command loads, and none is left from an earlier build", async () => {
  const listed = (await run(cli, ["--help"])).split("Commands:")[1].match(/(?<=^ {2})[a-z]+/gm);
  const written = readdirSync("harness/commands").flatMap((file) => /^(.+)\.ts$/.exec(file)?.[1] ?? []);
  expect(listed.toSorted()).toEqual([...written, "help"].toSorted());
});

test("the code names every package that it depends on, and imports no other", () => {
  const code = readdirSync(join(installed, "dist"), { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".js") && !file.startsWith("console/"))
    .map((file) => readFileSync(join(installed, "dist", file), "utf8"))
    .join("\n");
  const declared = Object.keys(manifest.dependencies);
  const imported = code.match(/(?<=^(?:import|export) .*from "|\bimport\(")(?!node:)(@[\w-]+\/)?\w[\w-]*/gm);
  expect(imported.filter((name) => !declared.includes(name))).toEqual([]);
  expect(declared.filter((name) => !code.includes(`"${name}`))).toEqual([]);
});

test("the demo runs, and serves its console", async () => {
  const { origin } = new URL(await start("demo")(/http:\S+#\S+\s/));
  const page = await (await fetch(origin)).text();
  const assets = page.match(/(?<=(?:src|href)="\.)\/[^"]+/g);
  expect(assets).toContain("/console.js");
  for (const asset of assets) expect((await fetch(origin + asset)).status, asset).toBe(200);
});

test("the pipeline starts with its local engine, and the files that are not compiled are found", async () => {
  const url = await start("pipeline --listen 127.0.0.1:0")(/ws:\/\/[\d.]+:\d+(?=\D)/);
  await run(cli, `load k6 smoke --url ${url} --protocol openai-live --out k6`.split(" "));
  await run(cli, ["dashboards", "--out", "monitoring"]);
  expect(readdirSync(join(app, "k6"))).toEqual(expect.arrayContaining(["plan.json", "scenario.js"]));
  expect(readdirSync(join(app, "monitoring"))).toContain("launch.json");
});

test("the library's example compiles under strict settings, with every export's types, and runs", async () => {
  const entries = Object.keys(manifest.exports).map((path) => join(manifest.name, path));
  place(join(app, "entries.ts"), entries.map((entry, at) => `export * as entry${at} from "${entry}";`).join("\n"));
  place(
    join(app, "wrong.ts"),
    `import { runLoad } from "understudy-voice";
    // @ts-expect-error
    export const wrong = () => runLoad({ url: "ws://127.0.0.1", protocol: "morse" });`,
  );
  cpSync(join(installed, "examples/rehearsal.ts"), join(app, "rehearsal.ts"));
  const strict = "--strict --skipLibCheck false --module nodenext --target es2023 entries.ts wrong.ts rehearsal.ts";
  await run(resolve("node_modules/.bin/tsc"), strict.split(" "));

  await run(process.execPath, ["entries.js"]);
  expect(await run(process.execPath, ["rehearsal.js"])).toBe(
    "2 callers were served\n1 kill is in force\n2 calls were copied, and the verdict is undecided\n",
  );
  expect(readFileSync("docs/library.md", "utf8")).toContain(readFileSync("examples/rehearsal.ts", "utf8"));
});
