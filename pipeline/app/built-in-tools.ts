// The tools that every call has: the time and date, arithmetic, timers, and remembering and recalling a fact.
// Each also says which spoken requests are for it, which is all that the built-in responder understands.
import { z } from "zod";
import { defineTool, type Tool } from "./application.ts";
import { evaluate, readNumber, spokenWords } from "./spoken-numbers.ts";

const OPENING =
  /^(?:(?:hey|hi|hello|okay|ok|so|um|uh|and|now|well|no|wait|stop|sorry|actually|please|(?:can|could|would|will) you|tell me|do you know) )+/;
const CLOSING = /(?: (?:please|for me|thanks|thank you|right now|now|again))+$/;

/** A request without its courtesies. */
function bare(request: string): string {
  return spokenWords(request)
    .join(" ")
    .replace(OPENING, "")
    .replace(CLOSING, "")
    .replace(/^what's /, "what is ");
}

const getTime = defineTool({
  description: "Tells the time of day, or the date.",
  parameters: z.object({ part: z.enum(["time", "date"]).default("time").describe("Which of the two to tell.") }),
  effects: false,
  match(request) {
    const text = bare(request);
    if (/^(what time (is it|it is)|(what is |do you have )?the (current )?time|what the time is)$/.test(text))
      return {};
    const date = /^(what day (is it|it is|is today)|(what is )?(the|today's) date)( today)?$/;
    return date.test(text) ? { part: "date" as const } : undefined;
  },
  run({ part }) {
    const fields: Intl.DateTimeFormatOptions =
      part === "time" ? { timeStyle: "short" } : { weekday: "long", month: "long", day: "numeric" };
    return `It is ${new Date().toLocaleString("en-US", fields).replace(/\s/g, " ")}.`;
  },
});

const calculate = defineTool({
  description: "Works out a sum.",
  parameters: z.object({ expression: z.string().describe("Numbers joined by + - * /, without brackets.") }),
  effects: false,
  match(request) {
    const expression = bare(request)
      .replace(/^(what is|what|how much is|calculate|compute|work out) | (is|equals?)$/g, "")
      .replace(/^add (.+) (?:and|to) (.+)$/, "$1 plus $2")
      .replace(/^subtract (.+) from (.+)$/, "$2 minus $1")
      .replace(/^multiply (.+) (?:by|and) (.+)$/, "$1 times $2")
      .replace(/^divide (.+) by (.+)$/, "$1 over $2");
    const words = expression.split(" ");
    const hasOperator = readNumber(words) !== undefined && words.length > 0;
    return hasOperator && evaluate(expression) !== undefined ? { expression } : undefined;
  },
  run({ expression }) {
    const value = evaluate(expression);
    if (value === undefined) throw new Error("expected numbers joined by + - * /, without brackets");
    if (!Number.isFinite(value)) return "That has no answer.";
    const digits = Math.abs(value) < 1 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 4 };
    const size = Math.abs(value).toLocaleString("en-US", { useGrouping: false, ...digits });
    return `The answer is ${value < 0 ? "minus " : ""}${size}.`;
  },
});

const UNIT_SECONDS = new Map([
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
]);

/** "Two minutes and ten seconds". Absent unless the whole text is a length of time. */
function secondsIn(text: string): number | undefined {
  const words = text
    .replace(/^half an? /, "0.5 ")
    .replace(/^an? (?=hour|minute|second)/, "one ")
    .split(" ");
  let seconds = 0;
  do {
    if (seconds > 0 && words[0] === "and") words.shift();
    const amount = readNumber(words);
    const unit = UNIT_SECONDS.get(words.shift()?.replace(/s$/, "") ?? "");
    if (amount === undefined || unit === undefined) return undefined;
    seconds += amount * unit;
  } while (words.length > 0);
  return seconds;
}

function spokenLength(seconds: number): string {
  const parts: string[] = [];
  let rest = Math.round(seconds);
  for (const [unit, size] of UNIT_SECONDS) {
    const count = Math.floor(rest / size);
    if (count > 0) parts.push(`${count} ${unit}${count === 1 ? "" : "s"}`);
    rest %= size;
  }
  return parts.join(" and ");
}

const setTimer = defineTool({
  description: "Starts a timer. The caller is told when it ends.",
  parameters: z.object({ seconds: z.number().min(1).max(86_400).describe("How long it runs.") }),
  effects: true,
  match(request) {
    const asked =
      /^(?:(?:(?:set|start) )?(?:(?:a|the) )?timer (?:for|to)|remind me in) (.+)$|^(?:set|start) an? (.+) timer$/;
    const found = asked.exec(bare(request));
    const seconds = found ? secondsIn(found[1] ?? found[2]!) : undefined;
    return seconds === undefined ? undefined : { seconds };
  },
  run({ seconds }, { announce }) {
    announce(`Your timer for ${spokenLength(seconds)} is done.`, seconds * 1000);
    return `The timer is set for ${spokenLength(seconds)}.`;
  },
});

const OTHER_PERSON = new Map(
  Object.entries({ my: "your", our: "your", i: "you", me: "you", mine: "yours", am: "are" }),
);

/** "My name" as the voice would say it back. */
function saidBack(text: string): string {
  return text.replace(/[\p{L}']+/gu, (word) => OTHER_PERSON.get(word.toLowerCase()) ?? word);
}

const FILLER_WORDS = new Set("my our your the a an i you is are was what where when who did do about that".split(" "));

function keywords(text: string): string[] {
  return spokenWords(text).filter((word) => !FILLER_WORDS.has(word));
}

const remember = defineTool({
  description: "Remembers a fact for the rest of the call.",
  parameters: z.object({
    topic: z.string().min(1).max(200).describe("What it is about, such as 'my locker'. It replaces an earlier fact."),
    fact: z.string().min(1).max(1000).describe("The whole fact, such as 'my locker is 12'."),
  }),
  effects: true,
  match(request) {
    const fact = /^(?:(?:remember|note|don't forget) (?:that )?|(?=my .+ is ))(.+)$/.exec(bare(request))?.[1];
    if (!fact || /\b(is|are|my|the|a|an|that|to|in|on|at|and)$/.test(fact) || fact.split(" ").length < 3)
      return undefined;
    return { topic: fact.split(/ (?:is|are) /)[0]!, fact };
  },
  run({ topic, fact }, context) {
    context.remember(keywords(topic).join(" ") || topic, fact);
    return `I will remember that ${saidBack(fact)}.`;
  },
});

const recall = defineTool({
  description: "Recalls a fact that was remembered in this call.",
  parameters: z.object({ topic: z.string().describe("What it is about. Empty for the latest fact.") }),
  effects: false,
  match(request) {
    const text = bare(request);
    if (/^what (did i (ask|tell) you to|do you) remember$/.test(text)) return { topic: "" };
    const asked =
      /^(?:(?:what|where|when|who) (?:is|are|was) |do you remember |recall |remind me of |what )?(my .+?)(?: is)?$/;
    const topic = (asked.exec(text) ?? /^(?:where|when) (?:did|do) i (.+)$/.exec(text))?.[1];
    return topic === undefined ? undefined : { topic };
  },
  run({ topic }, { facts }) {
    const wanted = keywords(topic);
    const about = (text: string): boolean => {
      const known = keywords(text);
      return wanted.every((word) => known.some((other) => other === word || other === `${word}ed`));
    };
    const fact = facts.get(wanted.join(" ")) ?? [...facts.values()].findLast(about);
    if (fact === undefined) return "You have not told me that.";
    return `${saidBack(fact).replace(/^./, (first) => first.toUpperCase())}.`;
  },
});

export const builtInTools: Record<string, Tool> = {
  get_time: getTime,
  calculate,
  set_timer: setTimer,
  remember,
  recall,
};
