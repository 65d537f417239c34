// The engine's decisions, with a scripted recogniser and synthesiser and no clock.
import { expect, test } from "vitest";
import { PCM_16K } from "../../../media/audio/format.ts";
import type { EngineEvent } from "../../../pipeline/engine.ts";
import { DuplexDialogue } from "../../../pipeline/local/duplex.ts";
import { prepareLocal } from "../../../pipeline/local/engine.ts";
import { Listener, type Ending } from "../../../pipeline/local/listener.ts";
import { Playback } from "../../../pipeline/local/playback.ts";
import { localSettings } from "../../../pipeline/local/settings.ts";
import { TurnBasedDialogue } from "../../../pipeline/local/turn-based.ts";

const WORD_MS = 320;
const BY_WORDS: Ending = { by: "words", patience: localSettings.parse({}).patience };

function rig(ending: Ending = BY_WORDS) {
  const events: EngineEvent[] = [];
  const emit = (event: EngineEvent) => void events.push(event);
  const playback = new Playback(
    PCM_16K,
    (text, done) => done(Buffer.alloc(32 * WORD_MS * text.split(" ").length, 1)),
    emit,
  );
  const dialogue =
    ending.by === "words"
      ? new DuplexDialogue(playback, emit)
      : new TurnBasedDialogue(playback, emit, ending.by === "client", (request) => listener[request]());

  // A window's first sample is the number of the word that begins in it.
  const script = [""];
  const recogniser = {
    streams: true,
    start() {
      const words: string[] = [];
      return {
        feed: (window: Int16Array) => void words.push(script[window[0]!]!),
        read: async () => words.filter(Boolean).join(" "),
        close() {},
      };
    },
  };
  const listener = new Listener(recogniser, ending, (heard) => dialogue.hear(heard));

  let nowMs = 0;
  /** Returns for how long the engine made sound. */
  async function run(durationMs: number, word?: string) {
    let soundMs = 0;
    let sample = word === undefined ? 0 : script.push(word) - 1;
    for (const endMs = nowMs + durationMs; nowMs < endMs; nowMs += 4) {
      if (nowMs % 32 === 0) {
        listener.hear(Int16Array.of(sample), word !== undefined, nowMs);
        sample = 0;
        await new Promise(setImmediate);
      }
      if (nowMs % 20 === 0 && dialogue.speak(nowMs)) soundMs += 20;
    }
    return soundMs;
  }
  const of = (type: string): any[] => events.filter((event) => event.type === type);
  return {
    dialogue,
    of,
    wait: (durationMs: number) => run(durationMs),
    async say(text: string) {
      let soundMs = 0;
      for (const word of text.split(" ")) soundMs += await run(WORD_MS, word);
      return soundMs;
    },
    answer: (text?: string, request = of("delegate").at(-1)) => dialogue.tell({ type: "result", id: request.id, text }),
    entries: () => of("entry").map(({ entry }) => entry.text),
    voiced: () =>
      of("transcript")
        .filter(({ fragment }) => fragment.speaker === "assistant")
        .map(({ fragment }) => fragment.text)
        .join(" "),
  };
}

const LONG_ANSWER = "One two three four five six. Seven eight nine ten.";

async function answering(ending?: Ending) {
  const call = rig(ending);
  await call.say("what time is it");
  await call.wait(600);
  call.answer(LONG_ANSWER);
  expect(await call.wait(1000)).toBeGreaterThan(900);
  return call;
}

test("prepares its answer in the pause, and speaks as soon as a whole request has had its silence", async () => {
  const { say, wait, of, answer } = rig();
  await say("what is two plus three");
  await wait(160);
  expect(of("delegate")).toMatchObject([{ text: "what is two plus three", speculative: true }]);
  answer("Five.");
  expect(await wait(28)).toBe(0);
  expect(of("confirm")).toEqual([]);
  expect(await wait(80)).toBeGreaterThan(0);
  expect(of("confirm")).toHaveLength(1);
});

test("sits out a long pause in an unfinished request, and drops a guess that was wrong", async () => {
  const { say, wait, of, entries } = rig();
  await say("what is two plus");
  expect(await wait(1200)).toBe(0);
  await say("twenty");
  await wait(320);
  await say("five");
  await wait(320);
  expect(entries()).toEqual(["what is two plus twenty five"]);
  const [wrong, right] = of("delegate");
  expect([of("abandon"), of("confirm")]).toMatchObject([[{ id: wrong.id }], [{ id: right.id }]]);
});

test.each([
  ["what day is", "today"],
  ["what is my room", "number"],
])("does not cut into a pause of half a second after %j", async (beginning, rest) => {
  const { say, wait, entries } = rig();
  await say(beginning);
  await wait(500);
  await say(rest);
  await wait(1000);
  expect(entries()).toEqual([`${beginning} ${rest}`]);
});

test("answers the whole sum when it has cut in on half of one", async () => {
  const { say, wait, of } = rig();
  await say("what is two plus three");
  await wait(500);
  await say("times four");
  await wait(1600);
  expect(of("delegate").at(-1).text).toBe("what is two plus three times four");
  expect(of("abandon")).toMatchObject([{ id: of("delegate")[0].id }]);
});

test("acknowledges a caller who pauses in a long turn, and keeps that out of the context", async () => {
  const { say, wait, voiced, entries } = rig();
  await say("i was wondering whether you could possibly tell me something about the");
  await wait(1300);
  expect(voiced()).toBe("Uh huh.");
  expect(entries()).toEqual([]);
});

test("falls silent for an acknowledgement, then finishes its answer", async () => {
  const { say, wait, entries, of } = await answering();
  expect(await say("okay")).toBeLessThanOrEqual(40);
  await wait(5000);
  expect(entries()).toEqual(["what time is it", "okay", LONG_ANSWER]);
  expect(of("delegate")).toHaveLength(1);
});

test.each<Ending>([BY_WORDS, { by: "silence", silenceMs: 500 }])(
  "yields to a new request when turns end by $by",
  async (ending) => {
    const { say, wait, entries, of, dialogue, voiced } = await answering(ending);
    dialogue.tell({ type: "say", text: "Ding." });
    expect(await say("what is one plus one")).toBeLessThanOrEqual(40);
    await wait(1000);
    expect(entries().slice(0, 3)).toEqual(["what time is it", "One two", "what is one plus one"]);
    expect(of("reply_ended")[0]).toMatchObject({ interrupted: true });
    expect(voiced()).toBe("One two Ding.");
  },
);

test("a typed request replaces the reply, and is not reported as speech", async () => {
  const { dialogue, of, entries } = await answering();
  dialogue.tell({ type: "respond", text: "ok" });
  expect(entries().slice(1)).toEqual(["One two", "ok"]);
  expect(of("delegate").at(-1).text).toBe("ok");
  expect(of("transcript").filter(({ fragment }) => fragment.speaker === "user")).toHaveLength(1);
});

test("stops when told to, and asks nothing", async () => {
  const { say, wait, of } = await answering();
  await say("stop");
  expect(await wait(3000)).toBe(0);
  expect(of("delegate")).toHaveLength(1);
});

test("fills a long wait, drops the result once the caller has moved on, and owns up to a failure", async () => {
  const { say, wait, of, answer, voiced } = rig();
  await say("what time is it");
  await wait(9000);
  expect(voiced()).toBe("One moment. Still working on it.");
  await say("what is one plus one");
  await wait(300);
  answer("Stale.", of("delegate")[0]);
  answer(undefined);
  await wait(4000);
  expect(voiced()).toMatch(/on it. Sorry, I could not get an answer.$/);
});

test("a successor finishes the sentence, and takes the result that was owed", async () => {
  const { dialogue } = await answering();
  expect(dialogue.busy).toBe(true);
  const next = rig();
  next.dialogue.restore({ ...dialogue.snapshot(), request: "owed" });
  next.answer("Eleven.", { id: "owed" });
  await next.wait(5000);
  expect(next.voiced()).toBe("three four five six. Seven eight nine ten. Eleven.");
});

test("turn-based, it asks only after the silence", async () => {
  const { say, wait, of } = rig({ by: "silence", silenceMs: 500 });
  await say("what time is it");
  await wait(450);
  expect([of("speech_started").length, of("speech_stopped"), of("delegate")]).toEqual([1, [], []]);
  await wait(100);
  expect(of("delegate")).toMatchObject([{ text: "what time is it", speculative: false }]);
});

test("with no detector, it answers when the client says so", async () => {
  const { say, wait, of, dialogue } = rig({ by: "client" });
  await say("what time");
  await wait(3000);
  await say("is it");
  dialogue.tell({ type: "commit" });
  dialogue.tell({ type: "respond" });
  await wait(40);
  expect(of("delegate")).toMatchObject([{ text: "what time is it" }]);
});

test("words that the client clears or withdraws are not answered", async () => {
  const { say, wait, of, dialogue } = rig({ by: "client" });
  await say("set a timer");
  dialogue.tell({ type: "commit" });
  await wait(40);
  dialogue.tell({ type: "withdraw", text: "set a timer" });
  await say("never mind");
  dialogue.tell({ type: "clear" });
  expect(dialogue.busy).toBe(false);
  await say("what time is it");
  dialogue.tell({ type: "commit" });
  dialogue.tell({ type: "respond" });
  await wait(40);
  expect(of("delegate")).toMatchObject([{ text: "what time is it" }]);
});

test("says what to install when there is no recogniser", async () => {
  const settings = localSettings.parse({ sphinx: { models: "/no/such/folder" } });
  await expect(prepareLocal(settings, undefined as never)).rejects.toThrow(
    /apt install libpocketsphinx3.*transcription\.url/,
  );
});
