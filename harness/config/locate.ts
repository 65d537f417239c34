// Finds a config's data folder without checking the rest of it: a kill must work from a shell that lacks the
// backends' secrets, and while someone is halfway through an edit.
import { dirname, resolve } from "node:path";
import { interpolate, Source } from "./source.ts";

export const DEFAULT_DATA = "./understudy-data";

export function locateData(file: string, env: NodeJS.ProcessEnv = process.env): string {
  const source = new Source(file);
  const data = interpolate(String(source.peek("data") ?? DEFAULT_DATA), env, (text) => {
    throw source.error([{ path: ["data"], text }]);
  });
  return resolve(dirname(file), data);
}
