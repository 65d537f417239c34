import { readdirSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { withoutCalls } from "../../../telemetry/store/call-ids.ts";
import { PLACES } from "../../support/clickhouse.ts";
import { batchOf, frameRun, NOW, scoped, sessionId } from "../../support/stored.ts";
import {
  filesHolding,
  newFolder,
  newServer,
  open,
  reaches,
  storedSessions,
  wholeSession,
} from "../../support/stores.ts";

const [HASH, OTHER_HASH] = ["ab".repeat(16), "cd".repeat(16)];
/** Unlike a small number, it is stored as it is even where a column is compressed. */
const SESSION = 0x1f3a9c4e7b2d58;
const laterFrames = (session) => batchOf((sink) => sink.frames(frameRun(scoped(session), "in", [{ uplink: 1 }])));

test("a batch without a call is the batch that would have been made without it", () => {
  const frame = fc.record({ frame: fc.nat(500), late: fc.nat(9), uplink: fc.nat(9) }, { requiredKeys: [] });
  const run = fc.record({
    session: fc.nat(3),
    region: fc.string({ unit: "grapheme", maxLength: 150, size: "max" }),
    direction: fc.constantFrom("in", "out"),
    frames: fc.array(frame, { minLength: 1, maxLength: 200, size: "max" }),
  });
  const batch = (runs) =>
    batchOf((sink) => {
      sink.event({ ...scoped(9), kind: "open", name: "", count: 1 });
      for (const { session, region, direction, frames } of runs)
        sink.frames(frameRun(scoped(session, { region }), direction, frames));
    });
  fc.assert(
    fc.property(fc.array(run), (runs) => {
      const expected = batch(runs.filter(({ session }) => session !== 0));
      const { frames, frameCount } = withoutCalls(batch(runs), new Set([sessionId(0)]));
      expect([Buffer.compare(frames, expected.frames), frameCount]).toEqual([0, expected.frameCount]);
    }),
    { seed: 1, numRuns: 40 },
  );
});

test.each(PLACES)("%s, one session's id erases its whole call, stored, spooled and yet to come", async (place) => {
  const server = await newServer(place);
  const folder = newFolder();
  const store = open(folder, { settings: server?.settings });
  store.write(wholeSession(1, OTHER_HASH));
  store.write(wholeSession(2));
  store.write(wholeSession(SESSION, HASH, NOW - 50 * 3_600_000));
  // A crash left this one without a session record.
  store.write({ ...wholeSession(3, HASH), sessions: [] });
  await store.flush();
  store.write(wholeSession(4, HASH));
  store.write(wholeSession(5));
  if (!server) expect(filesHolding(folder, sessionId(SESSION))).not.toEqual([]);

  const { sessions, problem } = await store.forget([sessionId(SESSION)]);
  expect([sessions.toSorted(), problem]).toEqual([[3, 4, SESSION].map(sessionId), undefined]);
  store.write(laterFrames(3));
  store.write(wholeSession(6, HASH));
  store.write(laterFrames(6));
  expect(filesHolding(folder, sessionId(SESSION), HASH)).toEqual([]);
  expect(await storedSessions(store)).toEqual([[1, 2, 5]]);
  expect(await store.forget([HASH])).toMatchObject({ sessions: [], problem: undefined });
});

test("with the server away the spool is cleared, and the rest is done after a restart", async () => {
  const server = await newServer();
  const folder = newFolder();
  const first = open(folder, server);
  first.write(wholeSession(1, HASH));
  await first.flush();
  server.away = true;
  first.write(wholeSession(SESSION, HASH));
  first.write(wholeSession(2));
  expect(await first.forget([sessionId(SESSION)])).toMatchObject({
    sessions: [sessionId(SESSION)],
    problem: expect.stringContaining("no usable answer"),
  });
  expect(filesHolding(join(folder, "store/spool"), sessionId(SESSION), HASH)).toEqual([]);
  await first.close();

  server.away = false;
  const second = open(folder, server);
  expect(await storedSessions(second)).toEqual([[2]]);
  expect(readdirSync(join(folder, "store/forgetting"))).toEqual([]);
});

test("another router inserts nothing of the call, even if it was about to", async () => {
  const server = await newServer();
  const [asked, other] = [open(newFolder(), server), open(newFolder(), server)];
  for (const store of [asked, other]) await reaches(store, { state: "ready" });
  const forget = vi.fn(() => asked.forget([HASH]));
  server.before = async (query) => void (query.startsWith("INSERT INTO frame_runs") && (await forget()));
  other.write(wholeSession(1, HASH));
  other.write(wholeSession(2));
  expect(await storedSessions(other)).toEqual([[2]]);

  forget.mockClear();
  other.write(laterFrames(1));
  other.write(wholeSession(3, HASH));
  expect(await storedSessions(other)).toEqual([[2]]);
  expect(forget).not.toHaveBeenCalled();
});
