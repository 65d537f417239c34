// A quantile of some times, in whole milliseconds.
export const quantile = (valuesMs: number[], share: number) =>
  Math.round(Float64Array.from(valuesMs).sort()[Math.round(share * (valuesMs.length - 1))]!);
