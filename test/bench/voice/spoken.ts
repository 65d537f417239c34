// The local engine's two modes side by side, over loopback in real time. The caller's voices are synthetic.
import { setTimeout as sleep } from "node:timers/promises";
import { pino } from "pino";
import { startPipeline } from "../../../pipeline/server.ts";
import { pipelineSettings } from "../../../pipeline/settings.ts";
import { loadTranscriber, pause, spoken, spokenCall, type Mode } from "../../support/spoken-call.ts";
import { quantile } from "./quantile.ts";

const MODES: Mode[] = ["duplex", "turns"];
const VOICES = ["rms", "slt"];
const QUESTIONS: [string, RegExp][] = [
  ["what is two plus three", /five/],
  ["what time is it", /^it is/],
  ["what is forty two divided by six", /seven/],
  ["remember that my locker is twelve", /remember.*twelve/],
  ["how much is nine times eight", /seventy two/],
  ["what is my locker", /twelve/],
  ["set a timer for ten minutes", /ten minutes/],
  ["what's fifteen minus four", /eleven/],
  ["what is sixty plus seventeen", /seventy seven/],
  ["what is ten plus twenty", /thirty/],
  ["start a five minute timer", /five minutes/],
  ["multiply six by three", /eighteen/],
];
/** Four of these begin with a whole request, which is the hard case for judging by the words. */
const LONG_REQUESTS = [
  "what is two plus three times four",
  "set a timer for two minutes and ten seconds",
  "remember that my room number is forty one",
  "can you tell me what time it is",
  "what is sixty divided by twenty five",
];
const PAUSES_MS = [300, 500, 700, 900, 1100, 1300];
const LANES = 2;

/** Each mode has a pipeline of its own, and both run at once. */
async function inBothModes<Result>(run: (url: string, mode: Mode) => Promise<Result>) {
  const settings = pipelineSettings.parse({ listen: "127.0.0.1:0" });
  const pipelines = await Promise.all(MODES.map(() => startPipeline(settings, pino({ level: "warn" }))));
  const results = await Promise.all(MODES.map((mode, index) => run(pipelines[index]!.url, mode)));
  await Promise.all(pipelines.map((pipeline) => pipeline.close()));
  return results;
}

const spread = (values: number[]) => ({ n: values.length, p50Ms: quantile(values, 0.5), maxMs: quantile(values, 1) });
const inTurnOfVoices = (texts: string[]) => texts.map((text, index) => spoken(text, VOICES[index % VOICES.length]));

/** From sending the question's last audible frame to receiving the reply's first. */
export async function replies() {
  const questions = inTurnOfVoices(QUESTIONS.map(([text]) => text));
  const results = await inBothModes(async (url, mode) => {
    const call = await spokenCall(url, mode);
    const answers = [];
    for (const question of questions) {
      const { endMs } = await call.say([...pause(200), ...question]);
      const { startMs, audio, text } = await call.reply(endMs, { quietMs: 200 });
      answers.push({ delayMs: startMs - endMs, audio, text });
    }
    call.close();
    return { mode, answers };
  });
  const transcribe = await loadTranscriber();
  const rows = [];
  for (const { mode, answers } of results) {
    const heard = await Promise.all(answers.map(({ audio }) => transcribe(audio)));
    const wrong = QUESTIONS.flatMap(([question, answer], index) =>
      answer.test(heard[index]!)
        ? []
        : `${mode}: ${question}: said "${answers[index]!.text}", heard as "${heard[index]}"`,
    );
    for (const line of wrong) console.log(line);
    rows.push({ mode, ...spread(answers.map(({ delayMs }) => delayMs)), right: answers.length - wrong.length });
  }
  return rows;
}

/** From sending the first audible frame of an interruption to receiving the reply's last. */
export async function yielding() {
  const [first, ...interruptions] = inTurnOfVoices(QUESTIONS.slice(0, 9).map(([text]) => text));
  return inBothModes(async (url, mode) => {
    const call = await spokenCall(url, mode);
    const delaysMs = [];
    let { endMs } = await call.say(first!);
    for (const interruption of interruptions) {
      await call.firstSound(endMs);
      await sleep(200);
      const said = await call.say(interruption);
      const last = call.soundSince(said.startMs).findLast(({ atMs }) => atMs < said.endMs);
      if (last) delaysMs.push(last.atMs - said.startMs);
      endMs = said.endMs;
    }
    call.close();
    return { mode, ...spread(delaysMs) };
  });
}

/** The caller stops at each word boundary in turn. A sound before a pause of some length is over has cut into it. */
export async function pauses() {
  const beginnings = inTurnOfVoices(
    LONG_REQUESTS.flatMap((request) => [...request.matchAll(/ /g)].map(({ index }) => request.slice(0, index))),
  );
  return inBothModes(async (url, mode) => {
    const left = [...beginnings];
    const waitsMs: number[] = [];
    async function lane() {
      for (let beginning = left.shift(); beginning; beginning = left.shift()) {
        const call = await spokenCall(url, mode);
        const { endMs } = await call.say([...pause(100), ...beginning]);
        await call.until(() => call.soundSince(0)[0] ?? performance.now() - endMs > PAUSES_MS.at(-1)!);
        waitsMs.push((call.soundSince(0)[0]?.atMs ?? Infinity) - endMs);
        if (waitsMs.at(-1)! < PAUSES_MS[1]!) console.log(`${mode} cut in early, on "${call.textOf("input")}"`);
        call.close();
      }
    }
    await Promise.all(Array.from({ length: LANES }, lane));
    if (waitsMs.every((waitMs) => waitMs === Infinity))
      throw new Error(`${mode} never replied: the machine is too busy.`);
    const cuts = PAUSES_MS.map((pauseMs) => waitsMs.filter((waitMs) => waitMs < pauseMs).length);
    const share = cuts.reduce((sum, count) => sum + count) / (cuts.length * waitsMs.length);
    const byLength = Object.fromEntries(cuts.map((count, index) => [`${PAUSES_MS[index]} ms`, count]));
    return { mode, places: waitsMs.length, ...byLength, all: `${(100 * share).toFixed(1)}%` };
  });
}
