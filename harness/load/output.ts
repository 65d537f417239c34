// Where a load command's results go: the data folder, the terminal, a JUnit file and the exit code.
import { randomBytes } from "node:crypto";
import { accessSync, constants, existsSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { formatJunit } from "../../load/junit.ts";
import type { RunFacts, RunRecord } from "../../load/run-record.ts";
import { formatChecks } from "../../load/summary-text.ts";
import { InputError, messageOf } from "../../media/errors.ts";
import type { Batch } from "../../telemetry/store/batch.ts";
import { DEFAULT_DATA, locateData } from "../config/locate.ts";
import { EXIT } from "../exit-codes.ts";
import type { OutputFlags } from "./options.ts";
import { RunRecords } from "./records.ts";

const DEFAULT_CONFIG = "understudy.yaml";
export const EXIT_CODES = { pass: EXIT.good, fail: EXIT.failed, void: EXIT.undecided };

/** A load run needs no config. */
export function dataFolderOf({ config = DEFAULT_CONFIG, data }: Pick<OutputFlags, "config" | "data">): string {
  if (data !== undefined) return resolve(data);
  return config === DEFAULT_CONFIG && !existsSync(config) ? resolve(DEFAULT_DATA) : locateData(config);
}

function newId(): string {
  return `${new Date().toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "-")}-${randomBytes(2).toString("hex")}`;
}

function makeWritable(folder: string, fix: string): void {
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    accessSync(folder, constants.W_OK);
  } catch (cause) {
    throw new InputError("output_unusable", `cannot write the results: ${messageOf(cause)}. ${fix}`, { cause });
  }
}

/** Prints a result, as JSON or as `text` and its checks. */
export function present(record: RunRecord, text: string, { json, junit }: Pick<OutputFlags, "json" | "junit">): void {
  const { totals: _, ...shown } = record;
  const verdict = `${formatChecks(record.checks)}\n\nRun ${record.id}: ${record.verdict}`;
  console.log(json ? JSON.stringify(shown, undefined, 2) : `${text}\n\n${verdict}`);
  try {
    if (junit) writeFileSync(junit, formatJunit(record));
  } catch (cause) {
    throw new InputError("output_unusable", `cannot write --junit: ${messageOf(cause)}`, { cause });
  }
}

/** Made before the run, so that a place that cannot be written is refused before any call is made. */
export class RunOutput {
  readonly facts: RunFacts;
  /** Absent with --no-store. */
  readonly write: ((batch: Batch) => void) | undefined;
  readonly #flags: OutputFlags;
  readonly #file: string;
  readonly #records: RunRecords | undefined;

  constructor(flags: OutputFlags, facts: Omit<RunFacts, "id" | "startedAt">) {
    const { id = newId(), junit, store } = flags;
    if (!/^\w[\w-]{0,63}$/.test(id)) {
      throw new InputError("bad_flag", "--id: expected up to 64 letters, digits, dashes or underscores");
    }
    const data = dataFolderOf(flags);
    const name = facts.shard ? `${id}.shard-${facts.shard.index}-of-${facts.shard.count}` : id;
    this.#flags = flags;
    this.#file = join(data, "runs", `${name}.json`);
    if (existsSync(this.#file)) throw new InputError("run_exists", `${this.#file} exists. Give another --id.`);
    makeWritable(dirname(this.#file), "Name another folder with --data.");
    if (junit) makeWritable(dirname(junit), "Give --junit another path.");
    this.facts = { id, ...facts, startedAt: Date.now() };
    const { config = DEFAULT_CONFIG } = flags;
    const configFile = flags.data === undefined && existsSync(config) ? config : undefined;
    this.#records = store ? new RunRecords(data, name, configFile) : undefined;
    this.write = this.#records?.write;
  }

  /** `record` may hold more than a `RunRecord` does. */
  async finish(record: RunRecord, text: string): Promise<void> {
    try {
      const problem = await this.#records?.close();
      if (problem) console.error(`understudy: ${problem}`);
      writeFileSync(`${this.#file}.part`, `${JSON.stringify(record)}\n`);
      renameSync(`${this.#file}.part`, this.#file);
    } finally {
      present(record, text, this.#flags);
      process.exitCode = EXIT_CODES[record.verdict];
    }
  }
}
