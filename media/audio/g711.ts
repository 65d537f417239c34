// G.711 companding. Decoding goes through tables, so that a sample costs one look-up.
// oxlint-disable-next-line import/default -- Node loads the CommonJS build, which has only a default export.
import codecs from "alawmulaw";

export type G711 = "pcmu" | "pcma";

const CODECS = { pcmu: codecs.mulaw, pcma: codecs.alaw };
const EVERY_BYTE = Uint8Array.from({ length: 256 }, (_, byte) => byte);

/** The linear sample that each byte stands for. */
export const G711_SAMPLES: Record<G711, Int16Array> = {
  pcmu: CODECS.pcmu.decode(EVERY_BYTE),
  pcma: CODECS.pcma.decode(EVERY_BYTE),
};

export function decodeG711(bytes: Uint8Array, encoding: G711): Int16Array {
  const table = G711_SAMPLES[encoding];
  const samples = new Int16Array(bytes.length);
  for (let index = 0; index < bytes.length; index++) samples[index] = table[bytes[index]!]!;
  return samples;
}

export function encodeG711(samples: Int16Array, encoding: G711): Buffer {
  return Buffer.from(CODECS[encoding].encode(samples).buffer);
}
