// Locates the compiled file that a child process or thread starts from, whether this code runs from source or dist/.
import { createRequire } from "node:module";

/** `module` is a path from the project root without its extension, such as `harness/worker`. */
export function entryPath(module: string): string {
  return createRequire(import.meta.url).resolve(`#dist/${module}.js`);
}
