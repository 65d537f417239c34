// Tells "mm-hm" and "okay" from words that take the floor. English only.

/** Sounds that say nothing by themselves. */
const NOISES = new Set("mm mmm hm hmm mhm mmhmm uh huh um er erm ah aha oh ooh".split(" "));

/** Words that show attention while the other speaks, and may be an answer when the other has stopped. */
const ASSENTS = new Set(
  "ok okay yeah yep yup yes right alright all sure fine good great cool gotcha wow i see".split(" "),
);

const MAX_WORDS = 4;
/** Spares a long turn from being split into words each time it grows. */
const MAX_CHARS = 60;

export function wordsOf(text: string): string[] {
  return text.toLowerCase().match(/[\p{L}\p{N}']+/gu) ?? [];
}

/** Absent for anything that says more than that the speaker is listening. */
export function acknowledgementIn(text: string): "noise" | "assent" | undefined {
  if (text.length > MAX_CHARS) return undefined;
  const words = wordsOf(text);
  if (words.length > MAX_WORDS) return undefined;
  if (words.every((word) => NOISES.has(word))) return "noise";
  return words.every((word) => NOISES.has(word) || ASSENTS.has(word)) ? "assent" : undefined;
}
