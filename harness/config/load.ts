// Reads a config file: the environment filled in, the schema checked, and paths made absolute.
import { dirname, resolve } from "node:path";
import { isObject } from "../../media/json.ts";
import { configHash } from "./hash.ts";
import { problemsOf, wording } from "./problems.ts";
import { configSchema, type Settings } from "./schema.ts";
import { formatPath, interpolate, Source, type Path, type Problem } from "./source.ts";
import { mapLeaves } from "./tree.ts";

export interface Config extends Settings {
  hash: string;
  /** What a reload reads; absent for a config made in code. */
  file?: string;
}

export interface LoadOptions {
  env?: NodeJS.ProcessEnv;
  /** False for commands that reach no backend: a header's variable may then be unset. */
  secrets?: boolean;
}

export function loadConfig(file: string, { env = process.env, secrets = true }: LoadOptions = {}): Config {
  const source = new Source(file);
  const written = source.value();
  if (!isObject(written)) {
    throw source.error([
      { path: [], text: "expected keys such as `listen` and `routes`. `understudy init` writes them" },
    ]);
  }

  const unset: Problem[] = [];
  const filled = new Set<string>();
  let input = mapLeaves(written, (value, path) => {
    if (typeof value !== "string" || !value.includes("${")) return value;
    filled.add(formatPath(path));
    return interpolate(value, env, (text) => unset.push({ path, text }));
  });

  const parse = () => configSchema.safeParse(input, { error: wording });
  const problems = (): Problem[] => problemsOf(parse().error?.issues ?? [], configSchema, input);
  // The environment holds only text. Where the schema refuses that text, it is read as a number or a boolean.
  const refused = new Set(problems().map(({ path }) => formatPath(path)));
  input = mapLeaves(input, (value, path) => {
    const key = formatPath(path);
    return filled.has(key) && refused.has(key) ? asScalar(String(value)) : value;
  });

  const result = parse();
  if (result.success && (!secrets || unset.length === 0)) return { ...finish(result.data, dirname(file)), file };
  const others = problems();
  const samePlace = (a: Problem) => (b: Problem) => formatPath(a.path) === formatPath(b.path);
  throw source.error([
    ...unset.filter((problem) => secrets || others.some(samePlace(problem))),
    ...others.filter((problem) => !unset.some(samePlace(problem))),
  ]);
}

/** A config made in code, as the demo's is. Paths are relative to the working folder. */
export function makeConfig(input: unknown): Config {
  return finish(configSchema.parse(input), ".");
}

function asScalar(text: string): unknown {
  if (text === "true" || text === "false") return text === "true";
  return /^\s*-?\d+(\.\d+)?\s*$/.test(text) ? Number(text) : text;
}

function finish(settings: Settings, folder: string): Config {
  const resolved = mapLeaves(settings, (value, path) =>
    typeof value === "string" && namesFile(path) ? resolve(folder, value) : value,
  );
  return { ...(resolved as Settings), hash: configHash(settings) };
}

/** `session` and `headers` hold a backend's own keys, which mean nothing here. */
function namesFile(path: Path): boolean {
  if (path.includes("session") || path.includes("headers")) return false;
  return formatPath(path) === "data" || String(path.at(-1)).endsWith("File");
}
