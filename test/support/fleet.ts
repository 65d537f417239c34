// A fleet on loopback: real `nats-server` processes, real `serve` processes, and simulated callers and backends.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createConnection, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket, WebSocketServer } from "ws";
import { connect } from "../../harness/admin/client.ts";
import { entryPath } from "../../media/entry.ts";
import { freePort } from "./ports.ts";
import { processTree } from "./processes.ts";

const FRAME = Buffer.alloc(960).toString("base64");

export async function waitFor(check: () => any, timeoutMs = 60_000) {
  for (const endMs = performance.now() + timeoutMs; performance.now() < endMs; await sleep(20)) {
    const result = await check();
    if (result) return result;
  }
  throw new Error(`This never held: ${check}`);
}

export class Rig {
  readonly folder = mkdtempSync(join(tmpdir(), "understudy-fleet-"));
  readonly #closers: (() => unknown)[] = [];

  async close() {
    for (const close of this.#closers.toReversed()) await close();
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }

  /** `crash` takes its children too, as losing a machine would. */
  run(command: string, words: string[]) {
    const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin` };
    const child = spawn(command, words, { env });
    const exited = once(child, "exit");
    const crash = async () => {
      if (child.exitCode === null && child.signalCode === null) {
        spawnSync("sh", ["-c", 'kill -KILL "$@"', "sh", ...processTree(child.pid!).map(({ pid }) => String(pid))]);
      }
      await exited;
    };
    const running = { child, exited, crash, output: "" };
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (running.output += text));
    this.#closers.push(crash);
    return running;
  }

  /** `extra` goes into each server's config. */
  async nats(size: number, extra = "") {
    const ports = [];
    while (ports.length < 2 * size) ports.push(await freePort());
    const routes = ports.slice(size).map((port) => `nats://127.0.0.1:${port}`);
    const starting = ports.slice(0, size).map(async (port, index) => {
      const name = `n${index}`;
      const file = join(this.folder, `${name}.conf`);
      const cluster = `cluster { name: c, listen: "127.0.0.1:${ports[size + index]}", routes: ${JSON.stringify(routes)} }`;
      const own = `server_name: ${name}\nlisten: "127.0.0.1:${port}"\njetstream { store_dir: "${join(this.folder, name)}" }`;
      writeFileSync(file, [own, size > 1 ? cluster : "", extra].join("\n"));
      let server;
      const start = async () => {
        server = this.run("nats-server", ["-c", file]);
        await waitFor(() => server.output.includes("Server is ready"));
      };
      await start();
      return {
        name,
        port,
        url: `nats://127.0.0.1:${port}`,
        start,
        crash: () => server.crash(),
        log: () => server.output,
      };
    });
    return Promise.all(starting);
  }

  /** Stands between one router and NATS. While it is cut, bytes vanish and nothing is closed. */
  async cable(nodes) {
    const sockets = new Set<any>();
    let cut = false;
    const urls = nodes.map(async ({ port }) => {
      const server = createServer({ noDelay: true }, (near) => {
        const far = createConnection({ port, host: "127.0.0.1", noDelay: true });
        for (const [from, to] of [
          [near, far],
          [far, near],
        ]) {
          sockets.add(from);
          from.on("data", (bytes) => cut || to.write(bytes)).on("error", () => from.destroy());
          from.on("close", () => (sockets.delete(from), cut || to.destroy()));
        }
      });
      await once(server.listen(0, "127.0.0.1"), "listening");
      this.#closers.push(() => server.close());
      return `nats://127.0.0.1:${(server.address() as any).port}`;
    });
    const mend = () => {
      for (const socket of sockets) socket.destroy();
      cut = false;
    };
    this.#closers.push(mend);
    return { servers: await Promise.all(urls), cut: () => (cut = true), mend };
  }

  /** Speaks just enough of the Live protocol, and answers each frame with one. */
  async backend() {
    const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
    await once(server, "listening");
    const url = `ws://127.0.0.1:${(server.address() as any).port}`;
    const backend = { url, open: () => server.clients.size, lastFrameMs: 0 };
    const reply = JSON.stringify({ type: "session.output_audio.delta", delta: FRAME });
    server.on("connection", (socket) => {
      socket.on("error", () => socket.terminate());
      socket.on("message", (data) => {
        const { type, session, audio } = JSON.parse(String(data));
        if (type === "session.start") socket.send(JSON.stringify({ type: "session.started", session }));
        if (type === "session.close") socket.send(JSON.stringify({ type: "session.closed" }));
        if (!audio) return;
        backend.lastFrameMs = performance.now();
        socket.send(reply);
      });
    });
    this.#closers.push(() => (server.clients.forEach((socket) => socket.terminate()), server.close()));
    return backend;
  }

  async router(name: string, { fleet, ...config }: any) {
    const folder = join(this.folder, name);
    const file = join(folder, "understudy.json");
    mkdirSync(folder, { recursive: true });
    const local = { listen: "127.0.0.1:0", admin: { listen: "127.0.0.1:0" }, workers: 1 };
    const joined = { router: name, callKey: "the call key of this fleet of tests", ...fleet };
    const write = (changes) => writeFileSync(file, JSON.stringify({ ...local, ...config, fleet: joined, ...changes }));
    write({});
    const cli = (line: string) =>
      this.run(process.execPath, [entryPath("harness/cli"), ...line.split(" "), "-c", file]);
    const serve = cli("serve");
    const url = await waitFor(() => {
      if (serve.child.exitCode !== null) throw new Error(`serve ended: ${serve.output}`);
      return /^Callers: (\S+)\n/m.exec(serve.output)?.[1];
    });
    const admin = await connect({ config: file });
    const command = async (line: string) => {
      const running = cli(line);
      await once(running.child, "close");
      return running.output;
    };
    const status = () => admin.get<any>("/api/status");
    const reload = (changes) => (write(changes), admin.post("/api/reload"));
    return { name, url, admin, reload, serve, cli, command, status, data: join(folder, "understudy-data") };
  }

  /** Sends a frame every 20 ms. `hangUp` resolves to how many were never answered. */
  async call(url: string, headers = {}) {
    const socket = new WebSocket(`${url}/v1/live/sessions`, { headers });
    await once(socket, "open");
    socket.on("error", () => socket.terminate());
    socket.send(JSON.stringify({ type: "session.start", session: { model: "gpt-live-1.1" } }));
    await once(socket, "message");
    const frame = JSON.stringify({ type: "session.input_audio.append", audio: FRAME });
    const timer = setInterval(() => (call.sent++, socket.send(frame)), 20);
    socket.on("message", () => call.answered++);
    const hangUp = async () => {
      clearInterval(timer);
      await waitFor(() => call.answered >= call.sent || socket.readyState !== WebSocket.OPEN);
      socket.close(1000);
      return call.sent - call.answered;
    };
    const call = { sent: 0, answered: 0, hangUp };
    this.#closers.push(() => (clearInterval(timer), socket.terminate()));
    return call;
  }
}

/** Resolves to the controller, once each of these routers knows the others and follows it. */
export function settled(routers) {
  return waitFor(async () => {
    const fleets = await Promise.all(routers.map(async ({ status }) => (await status()).fleet));
    const names = routers.map(({ name }) => name);
    const agree = ({ controller, routers: known, alerts }) =>
      controller === fleets[0].controller &&
      !alerts.some((alert) => alert.startsWith("NATS")) &&
      names.every((name) => known.some((it) => it.name === name && it.confirmed && !it.silentMs));
    return fleets.every(agree) && routers.find(({ name }) => name === fleets[0].controller);
  });
}
