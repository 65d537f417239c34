// Speech recognition as the listener sees it. Audio is 16-bit mono at 16 kHz.

/** One utterance. */
export interface Recognition {
  feed(samples: Int16Array): void;
  /** The words in all that has been fed so far. */
  read(): Promise<string>;
  /** Reads that were asked for still finish. */
  close(): void;
}

export interface Recogniser {
  /** Reading is cheap, so it can be done while the caller speaks and not only in pauses. */
  readonly streams: boolean;
  start(): Recognition;
}
