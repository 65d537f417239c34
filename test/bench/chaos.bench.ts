// 10,000 calls that open and close in random orders, under random faults. Exits with 1 if `serve` keeps a socket, a
// timer or memory, harms a sound call, or does not store each call once. `npm run bench -- chaos [CALLS [SEED]]`
import { MIB } from "../../media/units.ts";
import { runChaos } from "../support/chaos/run.ts";

const WAVES = 10;
/** Heaps and allocators are still finding their size in the first half. */
const MOST_GROWTH = { resident: 10 * MIB, live: MIB };

const [calls = 10_000, seed = 1] = process.argv.slice(2).map(Number);
const waves = [];
const inMiB = (bytes) => (bytes / MIB).toFixed(1);
const result = await runChaos({
  seed,
  waves: WAVES,
  callsPerWave: Math.ceil(calls / WAVES),
  afterWave(census) {
    const memory = Object.entries<any>(census).map(
      ([name, { resident, live }]) => `${name} ${inMiB(resident)}/${inMiB(live)}`,
    );
    console.log(`wave ${waves.push(census)}, resident/live MiB: ${memory.join("  ")}`);
  },
});

const { problems } = result;
for (const name of Object.keys(waves[0])) {
  for (const [kind, most] of Object.entries(MOST_GROWTH)) {
    const sizes = waves.map((census) => census[name][kind]);
    const growth = Math.max(...sizes.slice(WAVES / 2)) - Math.max(...sizes.slice(0, WAVES / 2));
    if (growth > most) problems.push(`${name}'s ${kind} memory grew by ${inMiB(growth)} MiB in the second half`);
  }
}
console.table(result.ends);
console.log(`${result.calls} calls; connections that reached each backend:`, result.reached);
console.log(problems.join("\n") || "Nothing was left behind, and each call is stored once.");
process.exitCode = problems.length > 0 ? 1 : 0;
