// What every command's exit code means.

export const EXIT = { good: 0, failed: 1, badInput: 2, undecided: 3 } as const;
