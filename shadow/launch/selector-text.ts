// Selectors as people type them. It stands apart from the schemas so that `kill` loads next to nothing.
import { InputError } from "../../media/errors.ts";
import { SELECTOR_KEYS, type Selector } from "../policy.ts";

/** The same for equal selectors. */
export function formatSelector(selector: Selector): string {
  const pairs = SELECTOR_KEYS.flatMap((key) => (selector[key] === undefined ? [] : [`${key}=${selector[key]}`]));
  return pairs.join(" ") || "all";
}

export function parseSelector(words: string[]): Selector {
  if (words.length === 1 && words[0] === "all") return {};
  const selector: Selector = {};
  for (const word of words) {
    const key = SELECTOR_KEYS.find((it) => word.startsWith(`${it}=`) && word !== `${it}=`);
    if (!key) throw refusal(`"${word}" is not a selector. Give \`all\` alone, or KEY=VALUE pairs such as shadow=next.`);
    if (key in selector) throw refusal(`${key} is given twice, and every pair must match. Run one command for each.`);
    if (/,\s*\w+=|\s\w+=/.test(word))
      throw refusal(`"${word}" holds several pairs. Give each as an argument of its own.`);
    selector[key] = word.slice(key.length + 1);
  }
  return selector;
}

function refusal(text: string): InputError {
  return new InputError("bad_selector", `${text} The keys are ${SELECTOR_KEYS.join(", ")}.`);
}
