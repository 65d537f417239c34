// The one error class that users see. Its message says what happened and what to do next.

/** Bad usage or input. The command line prints the message alone and exits with 2. */
export class InputError extends Error {
  /** Stable, one per cause, in snake case. */
  readonly code: string;

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.name = "InputError";
    this.code = code;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
