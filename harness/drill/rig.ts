// What a drill runs on: two simulated backends and the real `serve`, each in a process of its own, with a launch to
// disturb. It is watched from outside, as an operator would watch it.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { AuditEntry } from "../../shadow/launch/audit.ts";
import type { Status } from "../admin/status.ts";
import { startBackend, type Backend, type BackendSettings } from "../simulation/backend.ts";
import { startServe, type ServeProcess } from "../simulation/serve-process.ts";
import { DESPITE_A_BUSY_MACHINE, writeConfig } from "../simulation/stack.ts";

/** A full-duplex primary owes a frame for each that it is sent, so callers can count what they lose. */
export const PROTOCOL = "openai-live";
export const SHADOW = "next";

const PRIMARY: BackendSettings = { engine: "simulated", pool: { prefix: "p" } };
const CANDIDATE: BackendSettings = { engine: "simulated", pool: { min: 3, max: 3 }, control: "127.0.0.1:0" };
const LAUNCH = {
  name: SHADOW,
  ramp: [{ percent: 100, hold: "1h" }],
  // The candidate cannot be slow for one region without knowing it.
  forward: { headers: ["x-client-region"] },
  ...DESPITE_A_BUSY_MACHINE,
};

export class Rig {
  serve!: ServeProcess;
  candidate!: Backend;
  readonly #closers: (() => unknown)[] = [];

  static async start(): Promise<Rig> {
    const rig = new Rig();
    try {
      await rig.#start();
      return rig;
    } catch (error) {
      await rig.close();
      throw error;
    }
  }

  async #start(): Promise<void> {
    const folder = mkdtempSync(join(tmpdir(), "understudy-drill-"));
    this.#closers.push(() => rmSync(folder, { recursive: true }));
    const [primary, candidate] = await Promise.all([this.#backend(PRIMARY), this.#backend(CANDIDATE)]);
    this.candidate = candidate;
    this.serve = await startServe(
      writeConfig(folder, LAUNCH, { ...primary, protocol: PROTOCOL }, { ...candidate, protocol: PROTOCOL }),
    );
    this.#closers.push(this.serve.close);
    await this.serve.admin.post("/api/config/bless");
    await this.launch();
  }

  async launch(): Promise<void> {
    await this.serve.admin.post(`/api/shadows/${SHADOW}/start`);
  }

  /** Starts a new candidate where the old one was. */
  async replaceCandidate(): Promise<void> {
    this.candidate = await this.#backend({ ...CANDIDATE, listen: new URL(this.candidate.url).host });
  }

  async shadow(): Promise<Status["shadows"][number] & { changes: AuditEntry[] }> {
    const { shadows, changes } = await this.serve.admin.get<Status>("/api/status");
    return { ...shadows[0]!, changes };
  }

  /** As the candidate itself counts them, on one engine or on all. */
  async candidateSessions(engine?: string): Promise<number> {
    const response = await fetch(`${this.candidate.controlUrl}/engines`);
    const engines = (await response.json()) as { name: string; sessions: number }[];
    return engines.reduce((sum, { name, sessions }) => sum + (name === (engine ?? name) ? sessions : 0), 0);
  }

  async close(): Promise<void> {
    for (const close of this.#closers.splice(0).toReversed()) await close();
  }

  #backend(settings: BackendSettings): Promise<Backend> {
    const starting = startBackend(settings);
    // One that failed to start has closed itself, and its starter has the error.
    this.#closers.push(() => Promise.allSettled([starting.then(({ close }) => close())]));
    return starting;
  }
}
