// What the taps cost, and how truly they time. Needs Linux, two cores and rtpengine.
//   npm run bench -- taps [library] [rtp] [timing] [--seconds 15] [--calls 100]
import { parseArgs } from "node:util";
import { libraryCost } from "./taps/library.ts";
import { rtpCost } from "./taps/rtp.ts";
import { timingError } from "./taps/timing.ts";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { seconds: { type: "string", default: "15" }, calls: { type: "string", default: "100" } },
});
const parts = { library: libraryCost, rtp: rtpCost, timing: timingError };
for (const part of positionals.length > 0 ? positionals : Object.keys(parts)) {
  await parts[part]({ seconds: Number(values.seconds), calls: Number(values.calls) });
}
process.exit();
