// How far the speech detector's edges lie from the labels.
import { median } from "../support/sounds.ts";
import { CONDITIONS, edgeErrors, readSpeech, synthesisedSpeech } from "../support/speech-edges.ts";

function summary(errorsMs) {
  const sizes = errorsMs.map(Math.abs);
  return `${Math.round(median(sizes))} (${Math.round(Math.max(...sizes))})`;
}

const sets = { read: readSpeech(), synthesised: synthesisedSpeech() };
const rows = Object.entries(CONDITIONS).map(([name, condition]) => {
  const cells = Object.entries(sets).flatMap(([set, clips]) => {
    const { startsMs, endsMs } = edgeErrors(clips, condition);
    return [
      [`${set}: start`, summary(startsMs)],
      [`${set}: end`, summary(endsMs)],
    ];
  });
  return [name, Object.fromEntries(cells)];
});
console.log("Edge error in ms: median (worst). Target: a median of at most 60 on read speech.");
console.table(Object.fromEntries(rows));
