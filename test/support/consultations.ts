// Replays the PriMock57 consultations (Babylon Health, CC BY 4.0) as streams of transcript fragments, and scores
// the messages that a segmenter makes of them. The data times utterances, so word times are interpolated.
import { readdirSync, readFileSync } from "node:fs";
import { TranscriptGrouper, type TranscriptGrouperOptions } from "openai/lib/live/transcript-grouper";
import { VirtualClock } from "../../media/clock.ts";
import { Segmenter, turnSettings } from "../../pipeline/turns/segmenter.ts";
import type { Fragment, Speaker } from "../../pipeline/turns/transcript.ts";
import { dataPath } from "./data.ts";

/** The grid on which GPT-Live times its transcripts. */
const GRID_MS = 200;

interface Utterance extends Fragment {
  words: Fragment[];
}
type Committed = Fragment & { atMs: number };
type Method = (
  clock: VirtualClock,
  commit: (turn: Fragment) => void,
) => { add(fragment: Fragment): void; close(): void };

function utterancesIn(file: string, speaker: Speaker): Utterance[] {
  const intervals = readFileSync(dataPath("turns-primock57", file), "utf8").matchAll(
    /xmin = ([\d.]+)\s+xmax = ([\d.]+)\s+text = "(.*)"/g,
  );
  return [...intervals].flatMap(([, from, to, tagged]) => {
    const text = tagged!.replace(/<[^>]*>/g, "").trim();
    if (!/\w/.test(text)) return [];
    const [startMs, endMs] = [1000 * Number(from), 1000 * Number(to)];
    const cellAt = (index: number) =>
      Math.floor((startMs + ((endMs - startMs) * index) / text.length) / GRID_MS) * GRID_MS;
    const words = [...text.matchAll(/\S+/g)].map(({ 0: word, index }) => {
      const cellMs = cellAt(index + word.length / 2);
      return { speaker, text: ` ${word}`, startMs: cellMs, endMs: cellMs + GRID_MS };
    });
    return [{ speaker, text, startMs, endMs, words }];
  });
}

/** Every second consultation is for tuning. The doctor plays the assistant. */
export function consultations(half: "tuning" | "held out"): Utterance[][] {
  return readdirSync(dataPath("turns-primock57"))
    .filter((file) => file.endsWith("_doctor.TextGrid"))
    .sort()
    .filter((_, index) => index % 2 === (half === "tuning" ? 0 : 1))
    .map((file) =>
      [...utterancesIn(file, "assistant"), ...utterancesIn(file.replace("doctor", "patient"), "user")].sort(
        (a, b) => a.startMs - b.startMs,
      ),
    );
}

export function ours(settings = {}): Method {
  return (clock, commit) => {
    const segmenter = new Segmenter(turnSettings.parse(settings), commit);
    clock.every(100, (nowMs) => segmenter.advance(nowMs));
    return { add: (fragment) => segmenter.add(fragment), close: () => segmenter.flush() };
  };
}

/** The grouper reads the global clock and timers, so they are virtual until it is closed. */
export function grouper(options: TranscriptGrouperOptions = {}): Method {
  return (clock, commit) => {
    const real = { setTimeout, clearTimeout, performance };
    Object.assign(globalThis, {
      setTimeout: (run: () => void, delayMs: number) => clock.after(delayMs, run),
      clearTimeout: (timer: { cancel(): void }) => timer.cancel(),
      performance: clock,
    });
    const sdk = new TranscriptGrouper(options).on("segment.closed", ({ segment }) => commit(segment));
    let events = 0;
    return {
      add({ speaker, text, startMs, endMs }) {
        const type = speaker === "user" ? "session.input_transcript.delta" : "session.output_transcript.delta";
        sdk.push({ type, event_id: `event_${events++}`, delta: text, start_ms: startMs, end_ms: endMs });
      },
      close() {
        sdk.close();
        Object.assign(globalThis, real);
      },
    };
  };
}

function replay(utterances: Utterance[], method: Method, callerLagMs: number): Committed[] {
  const clock = new VirtualClock();
  const log: Committed[] = [];
  const segmenter = method(clock, (turn) => log.push({ ...turn, atMs: clock.now() }));
  const words = utterances.flatMap((utterance) => utterance.words);
  for (const word of words)
    clock.at(word.endMs + (word.speaker === "user" ? callerLagMs : 0), () => segmenter.add(word));
  clock.advance(Math.max(...words.map(({ endMs }) => endMs)) + 5000);
  segmenter.close();
  return log;
}

/** Shares are of the cases that each applies to. No definition uses either segmenter's list of acknowledgements. */
export function score(calls: Utterance[][], method: Method, callerLagMs = 0) {
  const cases = { split: [], misordered: [], lost: [], backchannels: [], answersLost: [] } as Record<string, boolean[]>;
  const delaysMs: number[] = [];
  for (const utterances of calls) {
    const log = replay(utterances, method, callerLagMs);
    delaysMs.push(...log.map(({ atMs, endMs }) => atMs - endMs));
    const messagesOf = ({ words }: Utterance) =>
      words.map((word) =>
        log.findIndex(
          (turn) => turn.speaker === word.speaker && turn.startMs <= word.startMs && word.endMs <= turn.endMs,
        ),
      );

    let previous: Utterance | undefined;
    for (const utterance of utterances) {
      const messages = messagesOf(utterance);
      const others = utterances.filter(
        ({ speaker, startMs }) => speaker !== utterance.speaker && startMs < utterance.startMs,
      );
      const other = others.at(-1);
      if (utterance.words.length >= 4) {
        cases.split!.push(new Set(messages.filter((index) => index >= 0)).size > 1);
        cases.lost!.push(messages.includes(-1));
        if (previous && previous.speaker !== utterance.speaker) {
          const [before, first] = [messagesOf(previous), messages.find((index) => index >= 0) ?? Infinity];
          // The earlier of two overlapping utterances need only begin first.
          const overlap = previous.words.at(-1)!.endMs > utterance.words[0]!.startMs;
          cases.misordered!.push(first < (overlap ? before[0]! : before.at(-1)!));
        }
        previous = utterance;
      } else if (other && other.endMs > utterance.endMs + 1000) {
        const own = log[messages[0]!];
        if (utterance.words.length <= 2)
          cases.backchannels!.push(own !== undefined && own.text.trim() === utterance.text);
      } else if (other?.text.endsWith("?")) {
        cases.answersLost!.push(messages.every((index) => index < 0));
      }
    }
  }
  delaysMs.sort((a, b) => a - b);
  const count = (name: string) => ({
    of: cases[name]!.length,
    share: cases[name]!.filter(Boolean).length / cases[name]!.length,
  });
  return {
    split: count("split"),
    misordered: count("misordered"),
    lost: count("lost"),
    backchannels: count("backchannels"),
    answersLost: count("answersLost"),
    messages: delaysMs.length,
    commitP50Ms: delaysMs[delaysMs.length >> 1]!,
    commitP95Ms: delaysMs[Math.floor(0.95 * delaysMs.length)]!,
  };
}
