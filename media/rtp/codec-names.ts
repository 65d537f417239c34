// The codecs' names and clocks, apart from the codecs themselves so that settings can load without them.

/** In order of preference. */
export const CODECS = ["opus", "pcmu", "pcma"] as const;

export type Codec = (typeof CODECS)[number];

/** RTP timestamp units in a millisecond. */
export const TICKS_PER_MS: Record<Codec, number> = { opus: 48, pcmu: 8, pcma: 8 };

/** Fixed for G.711; for Opus it is the one that we offer. */
export const PAYLOAD_TYPES: Record<Codec, number> = { opus: 111, pcmu: 0, pcma: 8 };
