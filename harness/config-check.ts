// `config check` and `config bless`. A running `serve` does the work, since it alone sees traffic and echoed settings.
import { join } from "node:path";
import { InputError } from "../media/errors.ts";
import { AuditLog } from "../shadow/launch/audit.ts";
import type { Blessed, Check } from "../shadow/launch/known-good/check.ts";
import { describeStep } from "../shadow/launch/ramp.ts";
import { createLogger } from "../telemetry/log.ts";
import { connect, ownName } from "./admin/client.ts";
import type { ChangeOptions } from "./admin/print.ts";
import { loadConfig, type Config } from "./config/load.ts";
import { DataFolder } from "./data-folder.ts";
import { EXIT } from "./exit-codes.ts";
import { KnownGood, launchFields } from "./known-good.ts";

async function ask<Result>(
  verb: "check" | "bless",
  shadow: string | undefined,
  options: ChangeOptions,
  alone: (config: Config) => Promise<Result[]>,
): Promise<{ shadows: Result[]; running: boolean }> {
  const config = options.admin === undefined ? loadConfig(options.config) : undefined;
  const hashKey = config && new DataFolder(config.data).callKey();
  const body = { shadow, reason: options.reason, file: hashKey ? launchFields(config, hashKey) : undefined };
  try {
    const admin = await connect(options);
    return { ...(await admin.post<{ shadows: Result[] }>(`/api/config/${verb}`, body)), running: true };
  } catch (error) {
    if (!config || !(error instanceof InputError && error.code === "not_running")) throw error;
    return { shadows: await alone(config), running: false };
  }
}

function checkLines({ shadow, state, problems, blessed, compared, step, plan }: Check): string[] {
  const basis = blessed
    ? `Compared with what ${blessed.actor} blessed at ${blessed.time}: the launch config; engines by config URL: ${compared.engines}; by echoed settings: ${compared.echoes}.`
    : "Nothing is blessed, so drift was not checked. `understudy config bless` records what was tested.";
  const regions = plan.map(({ region, expected, capacity }) => {
    const load = expected === undefined ? "no traffic seen or stated" : `${expected} sessions at once`;
    return `Plan for ${describeStep(step)}, ${region}: ${load}, capacity ${capacity ?? "not stated"}.`;
  });
  const verdict = {
    pass: blessed ? "no drift" : "nothing is blessed",
    fail: "FAILS, which blocks its launch",
    undecided: "UNDECIDED, which blocks its launch",
  };
  return [`${shadow}: ${verdict[state]}`, ...[...problems, basis, ...regions].map((line) => `  ${line}`)];
}

export async function printCheck(shadow: string | undefined, options: ChangeOptions): Promise<void> {
  // A folder without a key has nothing blessed, and a check leaves it as it is.
  const alone = (config: Config) =>
    new KnownGood(config, new DataFolder(config.data).callKey() ?? "").check({ shadow });
  const { shadows, running } = await ask("check", shadow, options, alone);
  const state = (["fail", "undecided"] as const).find((it) => shadows.some((check) => check.state === it)) ?? "pass";
  process.exitCode = { pass: EXIT.good, fail: EXIT.failed, undecided: EXIT.undecided }[state];
  if (options.json) return console.log(JSON.stringify({ state, running, shadows }));
  if (options.admin === undefined) console.log(`${options.config} is valid.`);
  for (const line of shadows.flatMap(checkLines)) console.log(line);
  if (!running && shadows.some(({ blessed, plan }) => blessed || plan.length > 0)) {
    console.log("`serve` is not running, so echoed settings and recent traffic were not seen.");
  }
}

export async function printBlessing(shadow: string | undefined, options: ChangeOptions): Promise<void> {
  const { shadows } = await ask<Blessed>("bless", shadow, options, async (config) => {
    const cause = { actor: ownName(), reason: options.reason };
    const { callKey } = new DataFolder(config.data).prepare(config.fleet?.callKey);
    const blessed = await new KnownGood(config, callKey).bless({ shadow }, cause);
    const audit = new AuditLog(join(config.data, "audit.jsonl"), createLogger("config", "warn"), Date.now);
    for (const { shadow: name, text } of blessed) audit.record({ ...cause, action: "bless", shadow: name, text });
    await audit.close();
    return blessed;
  });
  console.log(options.json ? JSON.stringify({ shadows }) : shadows.map(({ text }) => text).join("\n"));
  for (const warning of shadows.flatMap(({ warnings }) => warnings)) console.error(`warning: ${warning}`);
}
