// The reference pipeline as a caller meets it. `npm run bench -- voice [PART...]` runs some parts; by default, all.
import { delegation } from "./voice/delegation.ts";
import { pauses, replies, yielding } from "./voice/spoken.ts";
import { turns } from "./voice/turns.ts";

const PARTS = { replies, yield: yielding, pauses, delegation, turns };
const asked = process.argv.slice(2);
if (asked.some((name) => !(name in PARTS))) {
  console.error(`Choose from: ${Object.keys(PARTS).join(", ")}.`);
  process.exit(2);
}
for (const [name, run] of Object.entries(PARTS)) {
  if (asked.length > 0 && !asked.includes(name)) continue;
  console.log(name);
  console.table(await run());
}
