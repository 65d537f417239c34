// Lets a command that runs for a while end in good order when it is interrupted.
import { constants } from "node:os";

/** A terminal and `npm run` can each deliver the same Ctrl-C. */
const SAME_KEYPRESS_MS = 500;

/** Aborts at the first of these signals. A later one ends the process at once. */
export function interruption(names: NodeJS.Signals[] = ["SIGINT", "SIGTERM"]): AbortSignal {
  const controller = new AbortController();
  let firstMs: number | undefined;
  for (const name of names) {
    process.on(name, () => {
      firstMs ??= performance.now();
      if (performance.now() - firstMs > SAME_KEYPRESS_MS) process.exit(128 + constants.signals[name]);
      controller.abort();
    });
  }
  return controller.signal;
}
