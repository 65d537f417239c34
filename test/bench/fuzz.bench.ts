// The fuzz tests at length. Exits with 1 on a failure. `npm run bench -- fuzz [CASES [TARGET [FIRST_SEED]]]`
import { fuzz, TARGETS } from "../support/fuzz/run.ts";

const [cases = "50000", only, firstSeed = "1"] = process.argv.slice(2);
for (const name of only ? [only] : Object.keys(TARGETS)) {
  const { failures, slowestMs } = await fuzz(name, Number(cases), Number(firstSeed));
  const peak = `${Math.round(process.resourceUsage().maxRSS / 1024)} MiB at most so far`;
  console.log(
    `${name}: ${cases} cases, ${failures.length} failures, slowest ${slowestMs.toFixed(0)} ms of CPU, ${peak}`,
  );
  for (const failure of failures) console.log(failure);
  if (failures.length > 0) process.exitCode = 1;
}
