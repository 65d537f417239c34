// Numbers and sums as people say them, and as recognisers write them: in words or in digits.

const SMALL = `zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
  seventeen eighteen nineteen`.split(/\s+/);
const TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split(" ");
const SCALES = new Map([
  ["thousand", 1e3],
  ["million", 1e6],
]);

export const NUMBER_WORDS = [...SMALL, ...TENS, "hundred", ...SCALES.keys()];

/** Reads from the front of `words`, and removes what it has read. */
type Reader = (words: string[]) => number | undefined;

function take(words: string[], ...phrase: string[]): boolean {
  const found = phrase.every((word, index) => words[index] === word);
  if (found) words.splice(0, phrase.length);
  return found;
}

const belowHundred: Reader = (words) => {
  if (/^\d+(\.\d+)?$/.test(words[0] ?? "")) return Number(words.shift());
  if (SMALL.includes(words[0]!)) return SMALL.indexOf(words.shift()!);
  if (!TENS.includes(words[0]!)) return undefined;
  const tens = 20 + 10 * TENS.indexOf(words.shift()!);
  return SMALL.slice(1, 10).includes(words[0]!) ? tens + SMALL.indexOf(words.shift()!) : tens;
};

/** The "five" of "two hundred and five". An "and" that leads to no number is left unread. */
function remainder(words: string[], read: Reader): number {
  const rest = words.slice(words[0] === "and" ? 1 : 0);
  const value = read(rest);
  if (value !== undefined) words.splice(0, words.length - rest.length);
  return value ?? 0;
}

const belowThousand: Reader = (words) => {
  const article = words[0] === "a" && (words[1] === "hundred" || SCALES.has(words[1]!));
  const value = article && words.shift() ? 1 : belowHundred(words);
  if (value === undefined || !take(words, "hundred")) return value;
  return value * 100 + remainder(words, belowHundred);
};

const whole: Reader = (words) => {
  const value = belowThousand(words);
  if (value === undefined || !SCALES.has(words[0]!)) return value;
  return value * SCALES.get(words.shift()!)! + remainder(words, whole);
};

export const readNumber: Reader = (words) => {
  const sign = take(words, "minus") || take(words, "negative") ? -1 : 1;
  const value = whole(words);
  if (value === undefined || !take(words, "point")) return value === undefined ? undefined : sign * value;
  let decimals = "";
  for (let part = belowHundred(words); part !== undefined; part = belowHundred(words)) decimals += part;
  return decimals ? sign * Number(`${value}.${decimals}`) : undefined;
};

type Operators = Record<string, (left: number, right: number) => number>;

function chain(operand: Reader, operators: Operators): Reader {
  return (words) => {
    let value = operand(words);
    while (value !== undefined) {
      const operator = Object.entries(operators).find(([phrase]) => take(words, ...phrase.split(" ")));
      if (!operator) break;
      const right = operand(words);
      value = right === undefined ? undefined : operator[1](value, right);
    }
    return value;
  };
}

const product = chain(readNumber, {
  times: (a, b) => a * b,
  "multiplied by": (a, b) => a * b,
  "divided by": (a, b) => a / b,
  over: (a, b) => a / b,
  "percent of": (a, b) => (a / 100) * b,
});
const sum = chain(product, { plus: (a, b) => a + b, minus: (a, b) => a - b, "take away": (a, b) => a - b });

const SIGNS: Record<string, string> = {
  "+": "plus",
  "-": "minus",
  "*": "times",
  "×": "times",
  "/": "over",
  "÷": "over",
  "%": "percent",
};

/** Lower-case words and numerals, with signs spelled out and other punctuation gone. */
export function spokenWords(text: string): string[] {
  const plain = text
    .toLowerCase()
    .replaceAll("’", "'")
    .replace(/(?<=\d),(?=\d{3})/g, "")
    .replace(/(?<=[\p{L}\d])-(?=\p{L})/gu, " ")
    .replace(/(?<=\d ?)x(?= ?\d)/g, "*")
    .replace(/[-+*×/÷%]/g, (sign) => ` ${SIGNS[sign]} `);
  return plain.match(/\d+(?:\.\d+)?|[\p{L}']+/gu) ?? [];
}

/** The value of "two plus three times four" or "2 + 3 * 4". Absent unless the whole text is a sum. */
export function evaluate(text: string): number | undefined {
  if (/[()^]/.test(text)) return undefined;
  const words = spokenWords(text);
  const value = sum(words);
  return words.length === 0 ? value : undefined;
}
