// Judges from the words so far whether the caller has finished. This is what lets the engine answer sooner than a
// fixed silence timer, and wait longer than one.
import { builtInTools } from "../app/built-in-tools.ts";
import { smallTalk } from "../app/responder.ts";
import { NUMBER_WORDS, spokenWords } from "../app/spoken-numbers.ts";
import { acknowledgementIn } from "../turns/acknowledgement.ts";
import type { Patience } from "./settings.ts";

const DANGLING = new Set(
  `a an the my your our and or but so if because that to of for in on at by with from about is are was what what's how
  much plus minus times divided multiplied over point percent set remember can could you me tell um uh`.split(/\s+/),
);

/** "Twenty" may become "twenty five", and "two minutes" may get its seconds. */
const OFTEN_GOES_ON = /\b(\w+ty|hundred|thousand|million|minutes?|hours?|favou?rite)$/;

const HALT = /^((no|okay|oh|please) )*(stop|wait|cancel|quiet|enough|never ?mind|hold on|no)( (it|that|please))*$/;

export function toolFor(request: string): string | undefined {
  return Object.keys(builtInTools).find((name) => builtInTools[name]!.match!(request) !== undefined);
}

/** The caller wants the voice to stop, and asks nothing. */
export function isHalt(text: string): boolean {
  return HALT.test(spokenWords(text).join(" "));
}

export function completenessOf(text: string): keyof Patience {
  const words = spokenWords(text);
  // These are not answered, so little is lost if the caller goes on.
  if (acknowledgementIn(text) || isHalt(text)) return "extensible";
  const tool = toolFor(text);
  // A fact is free text, so nothing in it shows where it ends.
  if (tool === "remember") return words.includes("is") || words.includes("are") ? "extensible" : "unknown";
  // So is its topic: "my room" may become "my room number".
  if (tool === "recall") return "extensible";
  if (tool) return OFTEN_GOES_ON.test(words.join(" ")) ? "extensible" : "complete";
  if (smallTalk(text)) return "unknown";
  const last = words.at(-1)!;
  return DANGLING.has(last) || NUMBER_WORDS.includes(last) || words.length < 3 ? "unfinished" : "unknown";
}
