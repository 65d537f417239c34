// The audio formats that cross the wire. All are mono.

export const FRAME_MS = 20;

export interface AudioFormat {
  /** `pcm16` is signed 16-bit little-endian; `pcmu` and `pcma` are G.711. */
  readonly encoding: "pcm16" | "pcmu" | "pcma";
  readonly rate: number;
}

export const PCM_24K: AudioFormat = { encoding: "pcm16", rate: 24_000 };
export const PCM_16K: AudioFormat = { encoding: "pcm16", rate: 16_000 };
export const PCMU: AudioFormat = { encoding: "pcmu", rate: 8000 };
export const PCMA: AudioFormat = { encoding: "pcma", rate: 8000 };

export function sameFormat(a: AudioFormat, b: AudioFormat): boolean {
  return a.encoding === b.encoding && a.rate === b.rate;
}

export function bytesPerMs(format: AudioFormat): number {
  return (format.rate / 1000) * (format.encoding === "pcm16" ? 2 : 1);
}

const SILENT_BYTE = { pcm16: 0, pcmu: 0xff, pcma: 0xd5 };

export function silence(format: AudioFormat, durationMs: number): Buffer {
  return Buffer.alloc(Math.round(durationMs) * bytesPerMs(format), SILENT_BYTE[format.encoding]);
}
