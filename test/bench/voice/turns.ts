// Segmentation of real conversations beside the openai package's TranscriptGrouper, on a virtual clock.
import { consultations, grouper, ours, score } from "../../support/consultations.ts";

/** The setting that did best on other consultations, among those that commit about as soon as ours. */
const TUNED = {
  minTurnSeparationMs: 1000,
  additionalAcknowledgments:
    "ok okay yeah yep yup yes right alright sure fine good great cool mm mmm hm hmm mhm uh um er erm ah oh".split(" "),
};

const percent = ({ share, of }: { share: number; of: number }) => `${(100 * share).toFixed(1)}% of ${of}`;

export function turns() {
  const calls = consultations("held out");
  const methods = {
    ours: ours(),
    grouper: grouper(),
    "grouper, tuned": grouper(TUNED),
  };
  return [0, 300].flatMap((lagMs) =>
    Object.entries(methods).map(([method, make]) => {
      const { messages, commitP50Ms, commitP95Ms, ...shares } = score(calls, make, lagMs);
      const rates = Object.fromEntries(Object.entries(shares).map(([name, share]) => [name, percent(share)]));
      return { lagMs, method, messages, ...rates, commitP50Ms, commitP95Ms };
    }),
  );
}
