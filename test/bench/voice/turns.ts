// Segmentation of real conversations beside the openai package's TranscriptGrouper, on a virtual clock.
import { consultations, grouper, ours, score } from "../../support/consultations.ts";

const percent = ({ share, of }: { share: number; of: number }) => `${(100 * share).toFixed(1)}% of ${of}`;

export function turns() {
  const calls = consultations("held out");
  const methods = { ours: ours(), grouper: grouper() };
  return [0, 300].flatMap((lagMs) =>
    Object.entries(methods).map(([method, make]) => {
      const { messages, commitP50Ms, commitP95Ms, ...shares } = score(calls, make, lagMs);
      const rates = Object.fromEntries(Object.entries(shares).map(([name, share]) => [name, percent(share)]));
      return { lagMs, method, messages, ...rates, commitP50Ms, commitP95Ms };
    }),
  );
}
