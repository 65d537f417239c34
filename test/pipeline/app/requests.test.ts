import { expect, test } from "vitest";
import { builtInTools } from "../../../pipeline/app/built-in-tools.ts";
import { withinSize } from "../../../pipeline/app/history.ts";
import { builtInResponder } from "../../../pipeline/app/responder.ts";
import { evaluate } from "../../../pipeline/app/spoken-numbers.ts";

function claim(request: string) {
  for (const [name, tool] of Object.entries(builtInTools)) {
    const args = tool.match?.(request);
    if (args) return [name, args];
  }
}

test.each([
  ["two plus three times four", 14],
  ["twenty-one minus one hundred and five", -84],
  ["a thousand divided by eight", 125],
  ["two million three hundred thousand and six plus zero", 2_300_006],
  ["three point one four times two", 6.28],
  ["ten percent of fifty", 5],
  ["1,200 / 4 - 1", 299],
  ["6 x 7", 42],
  ["-2 * -3", 6],
  ["two plus", undefined],
  ["two three", undefined],
  ["(1 + 2) * 3", undefined],
  ["process.exit()", undefined],
])("%s is %s", (text, value) => expect(evaluate(text)).toBe(value));

test.each([
  ["Hey, what time is it, please?", "get_time", {}],
  ["could you tell me the time", "get_time", {}],
  ["What's the date today?", "get_time", { part: "date" }],
  ["What's 12 + 30?", "calculate", { expression: "12 plus 30" }],
  ["subtract four from nine", "calculate", { expression: "nine minus four" }],
  ["set a timer for two minutes and ten seconds", "set_timer", { seconds: 130 }],
  ["Start a 5-minute timer.", "set_timer", { seconds: 300 }],
  ["remind me in half an hour", "set_timer", { seconds: 1800 }],
  ["remember that my locker is twelve", "remember", { topic: "my locker", fact: "my locker is twelve" }],
  ["My name is Ada.", "remember", { topic: "my name", fact: "my name is ada" }],
  ["what is my locker", "recall", { topic: "my locker" }],
  ["can you tell me what my name is", "recall", { topic: "my name" }],
])("%s is for %s", (request, name, args) => expect(claim(request)).toEqual([name, args]));

test.each(["what is two plus", "what is twenty", "set a timer for five", "remember that my name is", "sing", ""])(
  "'%s' is no whole request",
  (request) => expect(claim(request)).toBeUndefined(),
);

test("a fact outlives repeated summaries that stay within their size", async () => {
  const model = builtInResponder(new Map())({ id: "a", shadow: false });
  let summary = "user: remember that my locker is twelve";
  for (let round = 0; round < 5; round++) {
    const chatter = Array.from({ length: 50 }, (_, n) => ({ role: "user" as const, text: `chatter ${round} ${n}` }));
    summary = await model.summarise([{ role: "system", text: summary }, ...chatter], 200, new AbortController().signal);
    expect(summary.length).toBeLessThanOrEqual(200);
  }
  expect(summary).toMatch(/^user: remember that my locker is twelve\n.*chatter 4 49$/s);
});

test("history is cut by half at once, and keeps its summary", () => {
  const speech = Array.from({ length: 10 }, (_, n) => ({ role: "user" as const, text: String(n).repeat(10) }));
  expect(withinSize(speech, 100)).toBe(speech);
  const summary = { role: "system" as const, text: "summary" };
  expect(withinSize([summary, ...speech], 100)).toEqual([summary, ...speech.slice(6)]);
});

test("a small answer is not rounded to nothing", () => {
  expect(builtInTools.calculate!.run({ expression: "1 / 50000" }, undefined as never)).toBe("The answer is 0.00002.");
});
