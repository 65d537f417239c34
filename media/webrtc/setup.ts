// How long each part of a connection's setup took, and which shortcuts it used.

export type Shortcut = "dtls13" | "sped" | "snap" | "negotiated-channel" | "instant-connect";

/** A part that has not ended is absent. */
export interface Setup {
  /** From our offer to its answer. Only an offerer sees this. */
  signallingMs?: number;
  /** From the answer, or a ticket's first packet, to the first check that succeeds. */
  iceMs?: number;
  /** From there until the peer's certificate is verified. */
  dtlsMs?: number;
  /** From there until the data channel is open: 0 if it opened sooner. */
  sctpMs?: number;
  /** From the end of DTLS to the first audio received. */
  firstAudioMs?: number;
  shortcuts: Shortcut[];
}

/** When each step was first reached. */
export type Milestones = Partial<Record<"offered" | "answered" | "ice" | "dtls" | "channel" | "audio", number>>;

const between = (fromMs?: number, toMs?: number): number | undefined =>
  fromMs === undefined || toMs === undefined ? undefined : Math.max(0, toMs - fromMs);

export function setupOf(at: Milestones, used: Record<Shortcut, boolean>): Setup {
  return {
    signallingMs: between(at.offered, at.answered),
    iceMs: between(at.answered, at.ice),
    dtlsMs: between(at.ice, at.dtls),
    sctpMs: between(at.dtls, at.channel),
    firstAudioMs: between(at.dtls, at.audio),
    shortcuts: (Object.keys(used) as Shortcut[]).filter((shortcut) => used[shortcut]),
  };
}
