// Stores and servers that last for one test, and ways to search all that they hold.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, vi } from "vitest";
import { SESSION_TABLES } from "../../telemetry/store/schema.ts";
import { Store, type StoreOptions } from "../../telemetry/store/store.ts";
import { serverFor } from "./clickhouse.ts";
import { batchOf, evidenceOf, frameRun, NOW, scoped, scratchFolder } from "./stored.ts";

export function newFolder() {
  const { folder, remove } = scratchFolder();
  onTestFinished(remove);
  return folder;
}

export function open(folder: string, options: Partial<StoreOptions> = {}) {
  const store = Store.open({ folder, ...options });
  onTestFinished(() => store.close());
  return store;
}

export async function newServer(place = "on a server") {
  const server = await serverFor(place);
  onTestFinished(() => server?.close());
  return server;
}

export const reaches = (store: Store, health: object) =>
  vi.waitFor(() => expect(store.health()).toMatchObject(health), { timeout: 40_000, interval: 20 });

/** Gives each table of `SESSION_TABLES` one row. */
export const wholeSession = (session: number, callHash = "", at = NOW) =>
  batchOf((sink) => {
    const scope = scoped(session, {}, at);
    sink.event({ ...scope, kind: "open", name: "", count: 1, callHash });
    sink.frames(frameRun(scope, "out", [{ frame: 1 }, { late: 2 }]));
    sink.turn({ ...scope, turn: 0, speechMs: 1, outcome: "answered", responseMs: 1 });
    sink.leg({ ...scope, protocol: "raw", durationMs: 1, setupParts: {}, end: "closed", framesIn: 0, framesOut: 2 });
    sink.evidence(evidenceOf(scope, 0));
    sink.session({ ...scope, callHash, durationMs: 1, shadows: [] });
  });

/** The distinct contents of the tables, each as the numbers of its rows' sessions. One list means that all agree. */
export async function storedSessions(store: Store) {
  // Rows of `frame_sums` are added up as parts merge, and `runs` says how many went in.
  const rowsOf = (table) => (table === "frame_sums" ? "frame_sums ARRAY JOIN range(runs) AS run" : table);
  const lists = SESSION_TABLES.map((table) => `SELECT arraySort(groupArray(session)) AS ids FROM ${rowsOf(table)}`);
  const rows = await store.query<{ ids: string[] }>(`SELECT DISTINCT ids FROM (${lists.join(" UNION ALL ")})`);
  return rows.map(({ ids }) => ids.map((id) => parseInt(id, 16)));
}

/** The files under `folder` that hold one of these in their name or bytes. One that vanishes meanwhile holds nothing. */
export function filesHolding(folder: string, ...needles: (string | Buffer)[]): string[] {
  const unlessGone = (read) => {
    try {
      return read();
    } catch (error) {
      if (error.code === "ENOENT") return [];
      throw error;
    }
  };
  return unlessGone(() => readdirSync(folder, { withFileTypes: true })).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) return filesHolding(path, ...needles);
    const bytes = entry.isFile() ? unlessGone(() => readFileSync(path)) : [];
    return needles.some((needle) => bytes.includes(needle) || entry.name.includes(String(needle))) ? [path] : [];
  });
}
