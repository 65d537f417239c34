// A data folder for recordings, and what is in it.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
// oxlint-disable-next-line import/default -- Node loads the CommonJS build, which the linter does not look at.
import wavefile from "wavefile";
import { listRecordings, recordingsIn } from "../../telemetry/recordings/folder.ts";

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "understudy-recordings-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export async function recorded(data: string) {
  return (await listRecordings(recordingsIn(data))).map(({ path }) => {
    const text = readFileSync(path, "utf8");
    // The last line may still be on its way to the disk.
    const [header, ...entries] = text
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
    return { path, text, header, entries };
  });
}

/** Each channel is 24 kHz PCM. */
export function writeWav(path: string, channels: Uint8Array[]) {
  const samples = channels.map((audio) => new Int16Array(Uint8Array.from(audio).buffer));
  const length = Math.max(...samples.map((channel) => channel.length));
  const wave = new wavefile.WaveFile();
  wave.fromScratch(
    samples.length,
    24_000,
    "16",
    samples.map((channel) => Int16Array.from({ length }, (_, at) => channel[at] ?? 0)),
  );
  writeFileSync(path, wave.toBuffer());
}
