// Keeps runs of one job from overlapping.

/** Each call is answered by a run that began after it. Calls during a run share the next. */
export function inTurn(job: () => Promise<void>): () => Promise<void> {
  let running: Promise<unknown> = Promise.resolve();
  let next: Promise<void> | undefined;
  return () => {
    next ??= running.then(() => ((next = undefined), job()));
    running = Promise.allSettled([next]);
    return next;
  };
}
