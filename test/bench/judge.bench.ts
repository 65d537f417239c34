// The judge's error rates and speed of decision, on seeded simulated traffic. An argument scales the number of runs.
import type { EvidenceRecord } from "../../telemetry/records.ts";
import {
  launch,
  newJudge,
  sessions,
  shift,
  slowSessions,
  slowTurns,
  slowWhere,
  type Traffic,
  watchPrimary,
} from "../support/simulated-evidence.ts";
import { mannWhitneyLooks, MARGIN_MS, sessionsForMannWhitney, Z_98 } from "./mann-whitney.ts";

type Scenario = Partial<Traffic>;

const scale = Number(process.argv[2] ?? 1);
const seeds = (count: number, first = 1) =>
  Array.from({ length: Math.ceil(count * scale) }, (_, index) => first + index);
const quantile = (values: number[], q: number) =>
  values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * q)]!;
const median = (values: number[]) => quantile(values, 0.5);
const tally = <T>(runs: T[], counts: (run: T) => boolean) => `${runs.filter(counts).length} of ${runs.length}`;
const row = (what: string, figure: string | number, target = "") =>
  console.log(`  ${what.padEnd(66)}${String(figure).padEnd(24)}${target}`);
const heading = (text: string) => console.log(`\n${text}`);

function outcomes(scenario: Scenario, runs: number, most: number, stopAt?: string[]) {
  return seeds(runs).map((seed) => {
    const { state, count, confinedTo } = launch(sessions(seed, scenario), most, stopAt);
    return { state, count, confinedTo };
  });
}

function equalSystems(): void {
  heading("Equal systems; 20 engines, 4 regions, 3 sources; a look after every session");
  const noisy = { noiseMs: 150, faultRate: 0.002 };
  const runs = outcomes(noisy, 1000, 1000, ["fail"]);
  row(
    "launches that ever fail in 1,000 noisy sessions",
    tally(runs, ({ state }) => state === "fail"),
    "at most 1%",
  );
  for (const [name, scenario, target] of [
    ["40 ms of noise, no faults", {}, "500 to 700"],
    ["150 ms of noise, 0.2% of each fault", noisy, ""],
    ["300 ms of noise, 1% of each fault", { noiseMs: 300, faultRate: 0.01 }, ""],
  ] as const) {
    const launches = outcomes(scenario, 11, 20_000);
    const passed = tally(launches, ({ state }) => state === "pass");
    row(`median sessions to pass: ${name}`, `${median(launches.map(({ count }) => count))} (${passed})`, target);
  }
}

function outsideAMargin(): void {
  heading("Just outside a margin: launches that ever pass in 1,000 sessions");
  const scenarios: Record<string, [Scenario, number]> = {
    "every turn 103 ms slower": [shift(103), 100],
    "1.1% of turns 2 s slower": [slowTurns(0.011), 200],
    "1.1% of sessions 2 s slower throughout": [slowSessions(0.011), 500],
    "1.3% of turns 2 s slower, 80% of pauses too short for a reply": [{ ...slowTurns(0.013), shortPauses: 0.8 }, 200],
    "already speaking in 95% of turns": [{ candidate: (_, random) => () => (random() < 0.95 ? "speaking" : 0) }, 100],
    "never answers": [shift(Infinity), 100],
  };
  for (const [name, [scenario, runs]] of Object.entries(scenarios)) {
    row(
      name,
      tally(outcomes(scenario, runs, 1000), ({ state }) => state === "pass"),
      "at most 1%",
    );
  }
}

const RACE_SESSIONS = 2000;

function race(): void {
  heading(
    "Median sessions to find a regression: this judge / Mann-Whitney at 98% / Mann-Whitney tuned to 1% false alarms",
  );
  const populations: Record<string, [Scenario, Record<string, Scenario>]> = {
    "callers differ by 35%": [
      {},
      {
        "150 ms slower": shift(150),
        "200 ms slower": shift(200),
        "3% of turns 2 s slower": slowTurns(0.03),
        "5% of turns 2 s slower": slowTurns(0.05),
        "10% of turns 2 s slower": slowTurns(0.1),
      },
    ],
    "callers alike, 100 ms of noise": [
      { callerSpread: 0.02, noiseMs: 100 },
      { "150 ms slower": shift(150), "5% of turns 2 s slower": slowTurns(0.05) },
    ],
  };
  const shown = (counts: number[]) => (median(counts) > RACE_SESSIONS ? `>${RACE_SESSIONS}` : median(counts));
  for (const [population, [base, regressions]] of Object.entries(populations)) {
    // The tuned threshold is the one that 1% of launches cross when the candidate is exactly at the margin.
    const atMargin = { ...base, ...shift(MARGIN_MS) };
    const peaks = seeds(200, 10_000).map((seed) =>
      Math.max(...mannWhitneyLooks(sessions(seed, atMargin), RACE_SESSIONS)),
    );
    const tuned = quantile(peaks, 0.99);
    const ours = tally(outcomes(atMargin, 30, RACE_SESSIONS, ["fail"]), ({ state }) => state === "fail");
    console.log(` ${population} (tuned z = ${tuned.toFixed(2)})`);
    row("false alarms at the margin: this judge / Mann-Whitney at 98%", `${ours} / ${tally(peaks, (z) => z > Z_98)}`);
    for (const [name, regression] of Object.entries(regressions)) {
      const scenario = { ...base, ...regression };
      const judged = outcomes(scenario, 51, RACE_SESSIONS, ["fail"]).map(({ state, count }) =>
        state === "fail" ? count : Infinity,
      );
      const rivals = [Z_98, tuned].map((z) =>
        seeds(51).map((seed) => sessionsForMannWhitney(sessions(seed, scenario), z, RACE_SESSIONS)),
      );
      row(name, [judged, ...rivals].map(shown).join(" / "), base.callerSpread === undefined ? "at most half" : "");
    }
  }
}

function sessionsOfSickEngine(next: () => EvidenceRecord, judge = newJudge()) {
  let own = 0;
  const counted = () => {
    const record = next();
    if (record.labels.engine === "e7") own++;
    return record;
  };
  const named = launch(counted, 3000, ["fail"], judge).confinedTo.map(({ engine }) => engine);
  return { own, named };
}

function sickRows(launches: { own: number; named: string[] }[], target: string): void {
  const own = launches.map((run) => run.own);
  row("its sessions until named: median / 95% / most", [0.5, 0.95, 1].map((q) => quantile(own, q)).join(" / "), target);
  row(
    "launches that name it",
    tally(launches, ({ named }) => named.includes("e7")),
    "all",
  );
  row(
    "launches that blame a healthy engine",
    tally(launches, ({ named }) => named.some((engine) => engine !== "e7")),
    "none",
  );
}

function sickEngine(): void {
  heading("One engine in 20 is slow");
  for (const [extraMs, noiseMs, runs, target] of [
    [400, 40, 300, "25"],
    [400, 150, 200, "25"],
    [2000, 40, 100, ""],
  ] as const) {
    const scenario = { noiseMs, ...slowWhere(({ engine }) => engine === "e7", extraMs) };
    console.log(` by ${extraMs} ms, with ${noiseMs} ms of noise`);
    sickRows(
      seeds(runs).map((seed) => sessionsOfSickEngine(sessions(seed, scenario))),
      target,
    );
  }
  const afterCalm = seeds(21).map((seed) => {
    const { judge } = launch(sessions(-seed), 2000, []);
    const next = sessions(
      seed,
      slowWhere(({ engine }) => engine === "e7", 400),
    );
    return sessionsOfSickEngine(next, judge);
  });
  console.log(" by 400 ms, from when it has served about 100 sessions well");
  sickRows(afterCalm, "");
  heading("A wider fault: launches that read it as confined to engines");
  const wide: Record<string, Scenario> = {
    "400 ms slower on all of 20 engines": shift(400),
    "130 ms slower on all of 3 engines": { ...shift(130), engines: 3 },
    "5% of sessions 2 s slower, on all of 20 engines": slowSessions(0.05),
    "one region 400 ms slower": slowWhere(({ region }) => region === "eu-west", 400),
  };
  for (const [name, scenario] of Object.entries(wide)) {
    row(
      name,
      tally(outcomes(scenario, 200, 3000), ({ confinedTo }) => confinedTo.length > 0),
      "none",
    );
  }
}

function sessionsToHarm(seed: number, slowMs: (sampled: boolean) => number): number {
  const { harmed, sessions: count } = watchPrimary(seed, slowMs, 500);
  return harmed ? count : Infinity;
}

function harm(): void {
  heading("Harm to the primary; 500 sessions before, then 2,000 with a fifth sampled");
  row(
    "false alarms",
    tally(
      seeds(100).map((seed) => sessionsToHarm(seed, () => 0)),
      Number.isFinite,
    ),
    "at most 1%",
  );
  row(
    "median sessions to find all sessions 400 ms slower",
    median(seeds(51).map((seed) => sessionsToHarm(seed, () => 400))),
  );
  row(
    "median sessions to find sampled sessions 400 ms slower",
    median(seeds(51).map((seed) => sessionsToHarm(seed, (sampled) => (sampled ? 400 : 0)))),
  );
}

function cost(): void {
  heading("Processor time");
  const records = Array.from({ length: 20_000 }, sessions(1, { noiseMs: 150, faultRate: 0.002 }));
  const judge = newJudge();
  const microsEach = (times: number, run: (index: number) => unknown) => {
    const before = process.cpuUsage();
    for (let index = 0; index < times; index++) run(index);
    return `${(process.cpuUsage(before).user / times).toFixed(0)} µs`;
  };
  row(
    "add",
    microsEach(records.length, (index) => judge.add(records[index]!)),
  );
  row(
    "verdict",
    microsEach(200, () => judge.verdict()),
  );
}

console.log("All traffic is simulated. Columns: what, measured, target.");
for (const part of [equalSystems, outsideAMargin, race, sickEngine, harm, cost]) part();
