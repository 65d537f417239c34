// A way of looking into the target during a soak.

export interface Probe {
  name: string;
  /** Gauges by name; that of one in bytes ends in `bytes`. Rejects with the cause, in words for the user. */
  read(): Promise<Record<string, number>>;
}
