// The built `understudy` command, run as a user would in a folder of its own.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { stringify } from "yaml";
import { connect } from "../../harness/admin/client.ts";
import { entryPath } from "../../media/entry.ts";

export const until = <Result>(check: () => Result | Promise<Result>) => vi.waitUntil(check, { timeout: 40_000 });

export class Workspace {
  readonly folder = mkdtempSync(join(tmpdir(), "understudy-cli-"));
  readonly configFile = join(this.folder, "understudy.yaml");

  constructor() {
    onTestFinished(() => rmSync(this.folder, { recursive: true, force: true }));
  }

  /** On free ports, with one worker, unless the config says otherwise. */
  configure(config: object) {
    const local = { listen: "127.0.0.1:0", admin: { listen: "127.0.0.1:0" }, workers: 1 };
    writeFileSync(this.configFile, stringify({ ...local, ...config }));
  }

  read(name: string) {
    return readFileSync(join(this.folder, "understudy-data", name), "utf8");
  }

  /** `line` is split at spaces. `out` and `err` grow as the command prints. */
  start(line: string, env = {}) {
    const options = { cwd: this.folder, env: { ...process.env, ...env } };
    const child = spawn(process.execPath, [entryPath("harness/cli"), ...line.split(" ")], options);
    const exited = once(child, "exit").then(([code]) => code);
    const stop = (signal: NodeJS.Signals) => (child.kill(signal), exited);
    const ended = once(child, "close").then(([code]) => ({ code, out: command.out, err: command.err }));
    const command = { child, stop, ended, out: "", err: "" };
    child.stdout.on("data", (chunk) => (command.out += chunk));
    child.stderr.on("data", (chunk) => (command.err += chunk));
    onTestFinished(async () => void (await stop("SIGINT")));
    return command;
  }

  run(line: string, env = {}) {
    return this.start(line, env).ended;
  }

  async serve(env = {}) {
    const command = this.start("serve", env);
    const { child, stop } = command;
    const url = await until(() => {
      if (child.exitCode !== null) throw new Error(`serve ended: ${command.err}`);
      return /^Callers: (\S+)\n/m.exec(command.out)?.[1];
    });
    const admin = await connect({ config: this.configFile });
    const output = () => command.out + command.err;
    return { url: url!, admin, child, stop, output, status: () => admin.get<any>("/api/status") };
  }
}
