// All six drills, through the real command. It fails if one misses its time limit, or if a caller loses a frame.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { entryPath } from "../../media/entry.ts";

const cwd = mkdtempSync(join(tmpdir(), "understudy-bench-"));
process.exitCode =
  spawnSync(process.execPath, [entryPath("harness/cli"), "drill"], { cwd, stdio: "inherit" }).status ?? 1;
rmSync(cwd, { recursive: true });
