// Blesses one shadow, and checks it against its blessing and its regional plan.
import type { VerdictState } from "../../../analyzers/judge/verdict.ts";
import { InputError } from "../../../media/errors.ts";
import type { EngineEcho } from "../../router/echoes.ts";
import type { Cause } from "../audit.ts";
import { readBlessing, writeBlessing, type Blessing } from "./blessings.ts";
import { readEngines } from "./config-url.ts";
import {
  configHashes,
  describeDrift,
  describeEngines,
  disagreements,
  poolDrift,
  type Drift,
  type Pool,
} from "./drift.ts";
import { differences, withoutIgnored, type Fields } from "./fields.ts";
import { checkPlan, type PlanInput, type RegionPlan } from "./plan.ts";

/** An engine that has echoed nothing for this long may be gone, or mended. */
const ECHO_FRESH_MS = 5 * 60_000;

/** A shadow as it is now. Without a running `serve` it has no sessions or echoes. */
export interface Subject extends PlanInput {
  /** The data folder. */
  folder: string;
  hashKey: string;
  launch: Fields;
  /** The launch config as its file has it, when that is not the config in force. */
  file?: Fields;
  echoes: EngineEcho[];
}

export interface Check {
  shadow: string;
  /** Anything but `pass` blocks a launch and holds a ramp. */
  state: VerdictState;
  /** Why it does not pass, in sentences. */
  problems: string[];
  blessed?: Pick<Blessing, "time" | "actor" | "reason">;
  /** How many engines were compared, by each source. */
  compared: { engines: number; echoes: number };
  drift: Drift[];
  /** By engine: a hash of its config, or without a config URL of its echoed settings. */
  hashes: Record<string, string>;
  /** The step that the plan was checked for. */
  step: PlanInput["step"];
  plan: RegionPlan[];
}

export interface Blessed {
  shadow: string;
  text: string;
  warnings: string[];
}

function echoPool(echoes: EngineEcho[], now: number): Pool {
  const fresh = echoes.filter(({ at }) => now - at <= ECHO_FRESH_MS).toSorted((a, b) => a.at - b.at);
  const pool = new Map<string, Fields>();
  for (const { engine, fields } of fresh) pool.set(engine, { ...pool.get(engine), ...fields });
  return Object.fromEntries(pool);
}

function launchDrift({ shadow, launch, file }: Subject, good: Fields): Drift[] {
  const { ignore } = shadow.knownGood;
  const driftOf = (source: Drift["source"], found: Fields): Drift[] =>
    differences(withoutIgnored(good, ignore), withoutIgnored(found, ignore)).map((it) => ({
      source,
      ...it,
      engines: [],
    }));
  const inFile = file ? driftOf("file", file).filter(({ field }) => file[field] !== launch[field]) : [];
  return [...driftOf("launch", launch), ...inFile];
}

export async function check(subject: Subject, now: number): Promise<Check> {
  const { name, knownGood, engineHeader } = subject.shadow;
  const good = await readBlessing(subject.folder, name);
  const plan = checkPlan(subject);
  const misfits = plan.flatMap(({ problems }) => problems);
  const { percent, regions } = subject.step;
  const { engines, unread } = await readEngines(knownGood, engineHeader, subject.hashKey);
  const echoed = echoPool(subject.echoes, now);
  const hashes =
    knownGood.url.length > 0
      ? configHashes("engine", engines, knownGood.ignore)
      : configHashes("echo", echoed, knownGood.ignore);
  const result = (drift: Drift[], failures: string[], doubts: string[]) => {
    const problems = [...drift.map(describeDrift), ...failures, ...doubts];
    const state: VerdictState = problems.length > doubts.length ? "fail" : doubts.length > 0 ? "undecided" : "pass";
    return { shadow: name, state, problems, drift, hashes, step: { percent, regions }, plan };
  };
  if (!good) {
    const unblessed = knownGood.required ? ["Nothing is blessed, and `knownGood.required` is set."] : [];
    return { ...result([], [...unblessed, ...misfits], []), compared: { engines: 0, echoes: 0 } };
  }

  const echoes = Object.keys(good.echoes).length > 0 ? echoed : {};
  const drift = [
    ...launchDrift(subject, good.launch),
    ...poolDrift("engine", good.engines, engines, knownGood.ignore),
    ...poolDrift("echo", good.echoes, echoes, knownGood.ignore),
  ];
  const compared = { engines: Object.keys(engines).length, echoes: Object.keys(echoes).length };
  const { time, actor, reason } = good;
  return { ...result(drift, misfits, unread), blessed: { time, actor, reason }, compared };
}

export async function bless(subject: Subject, cause: Cause, now: number): Promise<Blessed> {
  const { shadow, launch, file } = subject;
  const { name, knownGood } = shadow;
  const refuse = (why: string): InputError => new InputError("not_blessed", `${name} was not blessed. ${why}`);
  const [unloaded] = file ? differences(launch, file) : [];
  if (unloaded) {
    throw refuse(
      `The file differs from the config in force, in ${unloaded.field}. Send \`serve\` a SIGHUP to reload it.`,
    );
  }
  const { engines, unread } = await readEngines(knownGood, shadow.engineHeader, subject.hashKey);
  if (unread.length > 0) throw refuse(`${unread.join(" ")} Check \`knownGood.url\`.`);
  // A test is over by the time it is blessed, so its last minutes count however long ago they were.
  const echoes = echoPool(subject.echoes, Math.max(...subject.echoes.map(({ at }) => at)));
  await writeBlessing(subject.folder, name, { time: new Date(now).toISOString(), ...cause, launch, engines, echoes });

  const odd = [
    ...disagreements("engine", engines, knownGood.ignore),
    ...disagreements("echo", echoes, knownGood.ignore),
  ];
  const listed = (pool: Pool, none: string): string => describeEngines(Object.keys(pool).toSorted()) || none;
  const sources = [
    `Engine config: ${listed(engines, "none, since `knownGood.url` is not set")}.`,
    `Echoed settings: ${listed(echoes, "none seen")}.`,
  ];
  return {
    shadow: name,
    text: `Blessed the launch config of ${name}. ${sources.join(" ")}`,
    warnings: odd.map((it) => `${describeEngines(it.engines)} and the rest of the pool differ in ${it.field}.`),
  };
}
