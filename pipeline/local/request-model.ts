// A small trigram model of the requests that the built-in tools understand. Mixed into the general English model,
// it makes the recogniser prefer "two plus four" to "to plus for" while any other word can still be heard.
import { seeded, type Random } from "../../media/random.ts";

/** `(a|b)` picks one, and a capital letter expands to one of `PARTS`. */
const REQUESTS = [
  "(what time is it|what's the time|what is the time|tell me the time|do you know what time it is)",
  "(what day is it|what's the date|what is the date|what is today's date)(| today)",
  "(what is|what's|how much is|calculate) N O N",
  "(what is|what's|how much is|calculate|) N O N(| O N)",
  "(add N and N|add N to N|subtract N from N|multiply N by N|divide N by N)",
  "(set a timer for|start a timer for|remind me in) N (seconds|minutes|hours|minute|second)",
  "(set|start) a N (second|minute) timer",
  "(remember that|remember|) my T is (N|D D D|C)",
  "(what is|what's|do you remember|where is) my T",
  "(what is|what's) the weather (in|today|like)",
  "(hello|thank you|goodbye|stop|wait|okay|yeah|yes|no|right|what did i ask you to remember)",
];

const PARTS: Record<string, string> = {
  D: "(one|two|three|four|five|six|seven|eight|nine)",
  E: "(zero|ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen|seventeen|eighteen|nineteen)",
  X: "(twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety)",
  N: "(D|D|D|E|E|X|X D|X D|(D hundred|D hundred and (D|E|X|X D)|D thousand|D point D))",
  O: "(plus|plus|minus|minus|times|times|divided by|divided by|multiplied by|percent of)",
  T: "(name|number|code|room|car|locker|password|favorite color|(room|flight|locker|phone) number)",
  C: "(red|green|blue|yellow|black|white)",
};

const SENTENCES = 6000;
/** The share of each history's probability that is kept for words never seen after it. */
const BACKOFF = 0.1;

function expand(template: string, random: Random): string {
  const pick = (_: string, choices: string): string => {
    const options = choices.split("|");
    return options[Math.floor(random() * options.length)]!;
  };
  const next = template.replace(/\(([^()]*)\)/g, pick).replace(/[A-Z]/g, (part) => PARTS[part]!);
  return next === template ? template : expand(next, random);
}

/** In ARPA format. */
export function requestModel(phrases: string[]): string {
  const requests = [...REQUESTS, ...phrases.map((phrase) => phrase.toLowerCase().replace(/[^a-z'(|)]/g, " "))];
  const random = seeded(1);
  const orders = [1, 2, 3].map(() => new Map<string, number>());
  let total = 0;
  for (let index = 0; index < SENTENCES; index++) {
    const request = `(||||||please|can you|hey) ${requests[index % requests.length]} (|||||||please)`;
    const words = `<s> ${expand(request, random)} </s>`.split(/ +/);
    total += words.length;
    orders.forEach((counts, history) => {
      for (let end = history; end < words.length; end++) {
        const gram = words.slice(end - history, end + 1).join(" ");
        counts.set(gram, (counts.get(gram) ?? 0) + 1);
      }
    });
  }

  const log = (probability: number): string => Math.log10(probability).toFixed(4);
  const sections = orders.map((counts, history) => {
    const lines = [...counts].map(([gram, count]) => {
      const seen = orders[history - 1]?.get(gram.slice(0, gram.lastIndexOf(" "))) ?? total;
      return `${log(((1 - BACKOFF) * count) / seen)} ${gram}${history < 2 ? ` ${log(BACKOFF)}` : ""}`;
    });
    return `\\${history + 1}-grams:\n${lines.join("\n")}\n`;
  });
  const sizes = orders.map(({ size }, history) => `ngram ${history + 1}=${size}\n`).join("");
  return `\\data\\\n${sizes}\n${sections.join("\n")}\n\\end\\\n`;
}
