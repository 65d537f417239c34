// Reads a file of settings: the environment filled in, a schema checked, and paths made absolute.
import { dirname, resolve } from "node:path";
import type { z } from "zod";
import { InputError } from "../../media/errors.ts";
import { isObject } from "../../media/json.ts";
import { problemsOf, wording } from "./problems.ts";
import { formatPath, interpolate, Source, type Path, type Problem } from "./source.ts";
import { mapLeaves } from "./tree.ts";

export interface LoadOptions {
  env?: NodeJS.ProcessEnv;
  /** False for commands that reach no backend: a header's variable may then be unset. A key asks for those under it alone. */
  secrets?: boolean | string;
}

export function loadFile<Settings>(file: string, schema: z.ZodType<Settings>): Settings {
  return resolvePaths(readSettings(file, schema), dirname(file));
}

/** For settings made in code. A complaint names the key. */
export function checkSettings<Settings>(schema: z.ZodType<Settings>, given: unknown): Settings {
  const { data, error } = schema.safeParse(given, { error: wording });
  if (!error) return data;
  const lines = problemsOf(error.issues, schema, given).map(
    ({ path, text }) => `${formatPath(path) || "settings"}: ${text}`,
  );
  throw new InputError("config_invalid", lines.join("\n"));
}

/** Leaves paths as they were written. */
export function readSettings<Settings>(
  file: string,
  schema: z.ZodType<Settings>,
  { env = process.env, secrets = true }: LoadOptions = {},
): Settings {
  const source = new Source(file);
  const written = source.value();
  if (!isObject(written)) {
    throw source.error([
      { path: [], text: "expected keys and values. `understudy init` writes a config to start from" },
    ]);
  }

  const unset: Problem[] = [];
  const filled = new Set<string>();
  let input = mapLeaves(written, (value, path) => {
    if (typeof value !== "string" || !value.includes("${")) return value;
    filled.add(formatPath(path));
    return interpolate(value, env, (text) => unset.push({ path, text }));
  });

  const parse = () => schema.safeParse(input, { error: wording });
  const problems = (): Problem[] => problemsOf(parse().error?.issues ?? [], schema, input);
  // The environment holds only text. Where the schema refuses that text, it is read as a number or a boolean.
  const refused = new Set(problems().map(({ path }) => formatPath(path)));
  input = mapLeaves(input, (value, path) => {
    const key = formatPath(path);
    return filled.has(key) && refused.has(key) ? asScalar(String(value)) : value;
  });

  const result = parse();
  const needed = unset.filter(({ path }) => secrets === true || secrets === path[0]);
  if (result.success && needed.length === 0) return result.data;
  const others = problems();
  const samePlace = (a: Problem) => (b: Problem) => formatPath(a.path) === formatPath(b.path);
  throw source.error([
    ...unset.filter((problem) => needed.includes(problem) || others.some(samePlace(problem))),
    ...others.filter((problem) => !unset.some(samePlace(problem))),
  ]);
}

function asScalar(text: string): unknown {
  if (text === "true" || text === "false") return text === "true";
  return /^\s*-?\d+(\.\d+)?\s*$/.test(text) ? Number(text) : text;
}

/** The paths are `data`, and every key whose name ends in `File`. */
export function resolvePaths<Settings>(settings: Settings, folder: string): Settings {
  return mapLeaves(settings, (value, path) =>
    typeof value === "string" && namesFile(path) ? resolve(folder, value) : value,
  ) as Settings;
}

/** `session`, `headers` and `raw` hold a backend's own keys, which mean nothing here. */
function namesFile(path: Path): boolean {
  if (["session", "headers", "raw"].some((key) => path.includes(key))) return false;
  return formatPath(path) === "data" || String(path.at(-1)).endsWith("File");
}
