// What recording costs a worker: the CPU time, its disk writes included, of a frame in each direction.
// `npm run bench -- recorder`
import { join } from "node:path";
import { FRAME_MS, PCM_24K } from "../../media/audio/format.ts";
import { Recording } from "../../shadow/recorder/recording.ts";
import { Disk, GrowingFile } from "../../telemetry/recordings/disk.ts";
import { REPLY } from "../support/scripted-target.ts";
import { scratchFolder } from "../support/stored.ts";

const SESSIONS = 100;
const SECONDS = 20;
const FRAMES_A_SECOND = 1000 / FRAME_MS;

async function microsecondsATick(keep) {
  const scratch = scratchFolder();
  const disk = new Disk(console.error);
  const files = Array.from({ length: SESSIONS }, (_, at) => new GrowingFile(disk, join(scratch.folder, `${at}`)));
  const options: any = { header: { keep }, startMs: 0, credentials: [], limit() {}, ended() {} };
  const recordings = files.map((file) => new Recording({ ...options, file }));
  const before = process.cpuUsage();
  for (let frame = 1; frame <= SECONDS * FRAMES_A_SECOND; frame++) {
    for (const recording of recordings) {
      recording.audio("caller", REPLY[frame % REPLY.length], PCM_24K, frame * FRAME_MS);
      recording.audio("agent", REPLY[frame % REPLY.length], PCM_24K, frame * FRAME_MS);
    }
    if (frame % FRAMES_A_SECOND !== 0) continue;
    for (const file of files) file.flush();
    await disk.lane.run(async () => {});
  }
  const { user, system } = process.cpuUsage(before);
  scratch.remove();
  return (user + system) / (SESSIONS * SECONDS * FRAMES_A_SECOND);
}

for (const keep of ["timing", "audio"]) {
  const rounds = [];
  while (rounds.length < 3) rounds.push(await microsecondsATick(keep));
  console.log(`${keep}: ${rounds.map((us) => us.toFixed(1)).join(", ")} µs for 20 ms of a call`);
}
