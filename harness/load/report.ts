// `report --run ID` for a load run: its summary, merged from those of its shards. It needs no store and no config.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { formatCurve } from "../../load/capacity-text.ts";
import type { Capacity } from "../../load/capacity.ts";
import { mergeShards } from "../../load/merge.ts";
import type { RunRecord } from "../../load/run-record.ts";
import { formatSummary } from "../../load/summary-text.ts";
import { InputError } from "../../media/errors.ts";
import { isObject, parseObject } from "../../media/json.ts";
import type { OutputFlags } from "./options.ts";
import { dataFolderOf, EXIT_CODES, present } from "./output.ts";

function readRecord(file: string): RunRecord {
  const record = parseObject(readFileSync(file, "utf8"));
  if (isObject(record?.totals) && Array.isArray(record.checks)) return record as unknown as RunRecord;
  throw new InputError("bad_run", `${file} is not a load run's result. Copy it again from the run's data folder.`);
}

/** False if no load run has this id. */
export function reportLoadRun(id: string, flags: Omit<OutputFlags, "store"> & { gate?: boolean }): boolean {
  const folder = join(dataFolderOf(flags), "runs");
  const names = existsSync(folder) ? readdirSync(folder) : [];
  const files = names.filter((name) => name.replace(/(\.shard-\d+-of-\d+)?\.json$/, "/") === `${id}/`);
  if (files.length === 0) return false;
  const record: RunRecord & { capacity?: Capacity } = mergeShards(files.map((name) => readRecord(join(folder, name))));
  present(record, record.capacity ? formatCurve(record.capacity) : formatSummary(record), flags);
  if (flags.gate) process.exitCode = EXIT_CODES[record.verdict];
  return true;
}
