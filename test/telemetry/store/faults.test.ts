import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { appendFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { entryPath } from "../../../media/entry.ts";
import { migrate } from "../../../telemetry/store/migrate.ts";
import { storeSettings } from "../../../telemetry/store/settings.ts";
import { encodeEntry } from "../../../telemetry/store/spool.ts";
import { Store } from "../../../telemetry/store/store.ts";
import { batchOf, frameRun, NOW, scoped } from "../../support/stored.ts";
import { newFolder, open, reaches, storedSessions, wholeSession } from "../../support/stores.ts";

vi.mock("node:fs/promises", { spy: true });

const HOUR_MS = 3_600_000;
const PATIENCE = { timeout: 40_000, interval: 20 };

/** Two records: a frame and a turn. */
const batch = (session: number, at = NOW) =>
  batchOf((sink) => {
    sink.frames(frameRun(scoped(session, {}, at), "in", [{ uplink: 1 }]));
    sink.turn({ ...scoped(session, {}, at), turn: 0, speechMs: 1, outcome: "answered", responseMs: 1 });
  });

async function counts(store: Store) {
  const [row] = await store.query<object>("SELECT (SELECT count() FROM frames) AS a, (SELECT count() FROM turns) AS b");
  return Object.values(row!);
}

test("a killed store is started again, and loses nothing meanwhile", async () => {
  const store = open(newFolder());
  store.write(batch(1));
  expect(await counts(store)).toEqual([1, 1]);
  store.write(batch(2));
  process.kill(store.health().pid!, "SIGKILL");
  store.write(batch(3));
  await reaches(store, { state: "ready", restarts: 1 });
  expect(await counts(store)).toEqual([3, 3]);
});

test("a hung store fills a bounded spool, is replaced, and then tells of what was dropped", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  const store = open(newFolder(), { limits: { spoolBytes: 5000 } });
  expect(await counts(store)).toEqual([0, 0]);
  process.kill(store.health().pid!, "SIGSTOP");
  for (let session = 0; session < 100; session++) store.write(batch(session));
  let refusal: unknown;
  counts(store).catch((error) => (refusal = error));
  await vi.waitFor(() => {
    if (store.health().pid !== undefined) vi.advanceTimersByTime(5000);
    expect(refusal).toMatchObject({ message: expect.stringContaining("no answer") });
  }, PATIENCE);
  expect(store.health().spoolBytes).toBeLessThan(6000);

  await reaches(store, { state: "ready", restarts: 1, spoolBytes: 0 });
  store.write(batch(100));
  const [frames, turns] = await counts(store);
  const dropped = store.health().dropped.spool_full;
  expect(dropped).toBeGreaterThan(0);
  expect(frames + turns + dropped).toBe(202);
  expect(await store.query("SELECT reason, sum(count) AS lost FROM drops GROUP BY 1")).toEqual([
    { reason: "spool_full", lost: dropped },
  ]);
});

test("a full disk drops and counts batches, and writing resumes once there is room", async () => {
  const store = open(newFolder(), { limits: { queueBytes: 10_000 } });
  expect(await counts(store)).toEqual([0, 0]);
  vi.mocked(appendFile).mockImplementationOnce(async (path, entry) => {
    appendFileSync(path as string, entry.slice(0, 100));
    throw new Error("ENOSPC: no space left on device");
  });
  store.write(batch(1));
  await reaches(store, { state: "failing", problem: expect.stringContaining("ENOSPC"), dropped: { write_failed: 2 } });

  for (let session = 0; session < 50; session++) store.write(batch(session));
  const [frames, turns] = await counts(store);
  expect(frames).toBeGreaterThan(0);
  expect(store.health()).toMatchObject({ state: "ready", dropped: { queue_full: 100 - frames - turns } });
});

test("after a crash, a segment that was already inserted is not repeated, and a torn end is ignored", async () => {
  const folder = newFolder();
  const spool = join(folder, "store/spool");
  const entry = (session: number) => encodeEntry({ ...batch(session), drops: [] });
  mkdirSync(spool, { recursive: true });
  writeFileSync(join(spool, "1.segment"), entry(1));
  cpSync(spool, join(folder, "copy"), { recursive: true });
  expect(await Store.read(folder, counts)).toEqual([1, 1]);

  cpSync(join(folder, "copy"), spool, { recursive: true });
  // The same rows in another segment are other rows.
  appendFileSync(join(spool, "open"), Buffer.concat([entry(1), entry(2).subarray(0, -3)]));
  expect(await Store.read(folder, counts)).toEqual([2, 2]);
});

test("an insert that a crash cut off between its token and its rows is repeated in full", async () => {
  const folder = newFolder();
  const spool = join(folder, "store/spool");
  const insert = (session: number) => {
    mkdirSync(spool, { recursive: true });
    writeFileSync(join(spool, `${session}.segment`), encodeEntry({ ...wholeSession(session), drops: [] }));
  };
  [1, 2].forEach(insert);
  const latest = `SELECT path FROM system.parts
    WHERE table = 'frame_sums' OR (table IN ('turns', 'frame_runs') AND min_block_number = 2)`;
  const parts = await Store.read(folder, (store) => store.query<{ path: string }>(latest));
  expect(parts).toHaveLength(4);
  for (const { path } of parts) rmSync(path, { recursive: true });
  [1, 2].forEach(insert);
  expect(await Store.read(folder, storedSessions)).toEqual([[1, 2]]);
});

test("kill -9 of the main process takes the store's process with it, and keeps what had arrived", async () => {
  const folder = newFolder();
  const script = `
    const { Store } = await import(process.argv[1]);
    const store = Store.open({ folder: process.argv[2] });
    await store.flush();
    process.on("message", (batch) => store.write(batch));
    setInterval(() => store.health().spoolBytes > 0 && process.send("spooled"), 10);
    process.send("ready");`;
  const main = spawn(
    process.execPath,
    ["--input-type=module", "-e", script, entryPath("telemetry/store/store"), folder],
    {
      stdio: ["ignore", "inherit", "inherit", "ipc"],
      serialization: "advanced",
    },
  );
  onTestFinished(() => void main.kill("SIGKILL"));
  await once(main, "message");
  await expect(Store.read(folder, counts)).rejects.toMatchObject({ code: "store_in_use" });
  main.send(batch(1));
  await once(main, "message");
  main.kill("SIGKILL");
  // The folder's lock is free only once the store's process is gone.
  expect(await vi.waitFor(() => Store.read(folder, counts), PATIENCE)).toEqual([1, 1]);
});

test("a shorter retention applies to what is already stored", async () => {
  const folder = newFolder();
  const first = open(folder);
  for (const hours of [0, 3, 5, 100]) first.write(batch(hours, NOW - hours * HOUR_MS));
  expect(await counts(first)).toEqual([4, 4]);
  await first.close();
  const second = open(folder, { settings: storeSettings.parse({ retention: "4h", frameRetention: "1h" }) });
  await vi.waitFor(async () => expect(await counts(second)).toEqual([1, 2]), PATIENCE);
});

test("a folder that cannot be used is reported, and writing to it does not throw", async () => {
  const file = join(newFolder(), "file");
  writeFileSync(file, "kept");
  const store = open(file);
  store.write(batch(1));
  await expect(counts(store)).rejects.toThrow(/ENOTDIR/);
  await reaches(store, { state: "down", dropped: { write_failed: 2 } });
  expect(readFileSync(file, "utf8")).toBe("kept");
  await expect(Store.read(newFolder(), counts)).rejects.toMatchObject({ code: "no_data" });
});

test("only the migrations that a store lacks are run, and a newer store is refused", async () => {
  const ran: string[] = [];
  const storeAt = (version: number) => ({ run: async (sql: string) => (ran.push(sql), `${version}\n`) });
  await migrate(storeAt(1), {}, [["first"], ["second"]]);
  expect(ran).not.toContain("first");
  expect(ran.slice(-2)).toEqual(["second", "INSERT INTO schema_version SELECT 2"]);
  await expect(migrate(storeAt(3), {}, [["first"], ["second"]])).rejects.toThrow(/version 3.*up to 2.*Upgrade/);
});
