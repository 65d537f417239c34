// Runs tasks one after another.

export class Lane {
  #tail: Promise<unknown> = Promise.resolve();
  #length = 0;

  /** The tasks that are running or waiting. */
  get length(): number {
    return this.#length;
  }

  run<Result>(task: () => Promise<Result>): Promise<Result> {
    this.#length++;
    const result = this.#tail.then(task).finally(() => this.#length--);
    this.#tail = Promise.allSettled([result]).then(() => undefined);
    return result;
  }
}
