import { expect, test, vi } from "vitest";
import { eventually, liveCall, speak, tone } from "../../support/peers.ts";
import { recorded, scratchFolder } from "../../support/recorded.ts";
import { startMirror } from "../../support/router.ts";

const disk = vi.hoisted(() => {
  const hung: any = { waiting: 0 };
  hung.until = new Promise((resolve) => (hung.recover = resolve));
  return hung;
});

vi.mock("node:fs/promises", async (original) => {
  const real = await original<any>();
  return { ...real, mkdir: (...given) => (disk.waiting++, disk.until.then(() => real.mkdir(...given))) };
});

test("behind a disk that hangs, calls go on, one write waits, and recordings stop at the bound", async () => {
  const data = scratchFolder();
  const { url, router, records } = await startMirror({
    data,
    recording: { percent: 100, keep: "audio" },
    route: { shadows: [] },
  });
  const callers = [await liveCall(url), await liveCall(url)];
  const audio = tone(90).toString("base64");
  for (let count = 0; count < 300; count++) callers[0].send({ type: "session.input_audio.append", audio });
  speak(callers[1], tone(5));
  for (const caller of callers) caller.socket.close(1000);
  await eventually(() => expect(records.leg.map(({ framesIn }) => framesIn).sort()).toEqual([27_000, 5]));
  expect(disk.waiting).toBe(1);

  disk.recover();
  await eventually(async () =>
    expect((await recorded(data)).map(({ entries }) => entries.at(-1).end)).toContain("slow_disk"),
  );
  await router.close();
});
