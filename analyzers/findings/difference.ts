// Whether one group is worse than another by more than chance and by enough to matter, and which stage is to blame.
import { measureText } from "../figures.ts";
import { STAGES, SYMPTOMS, type Measure, type Stage, type Stats } from "../survey/measures.ts";

/** The least difference worth a sentence. It must also be `LEAST_SHARE` of the better figure. */
const LEAST: Partial<Record<Measure, number>> = { response: 100, late: 0.01, network: 50, distance: 100 };
const LEAST_FRAME_MS = 10;
const LEAST_SHARE = 0.1;
const LEAST_UNITS = 3;
/** Standard errors. It is this many because a console asks about hundreds of engines every few seconds. */
const CLEAR_BY = 5;
const EXPLAINS_SHARE = 0.5;

export interface Difference {
  measure: Measure;
  ours: number;
  theirs: number;
  /** In multiples of the least difference that matters, so that measures can be ranked together. */
  size: number;
}

/** How far behind `ours` looks, whether or not that is beyond chance. From 1 on it matters. */
export function severity(measure: Measure, ours: number, theirs: number): number {
  return (ours - theirs) / Math.max(LEAST[measure] ?? LEAST_FRAME_MS, LEAST_SHARE * theirs);
}

/** Present if `ours` is clearly the higher. */
export function excess(measure: Measure, ours: Stats, theirs: Stats): Difference | undefined {
  const [a, b] = [ours[measure], theirs[measure]];
  if (!a || !b || Math.min(a[0], b[0]) < LEAST_UNITS) return undefined;
  // A few units can agree by luck, so the smaller group is given the other's spread if that is wider.
  const [few, many] = a[0] < b[0] ? [a, b] : [b, a];
  const error = Math.sqrt(Math.max(few[2], many[2]) / (few[0] - 1) + many[2] / (many[0] - 1));
  const size = severity(measure, a[1], b[1]);
  return size >= 1 && a[1] - b[1] > CLEAR_BY * error ? { measure, ours: a[1], theirs: b[1], size } : undefined;
}

/** The symptom in which `ours` is furthest behind. */
export function worstExcess(ours: Stats, theirs: Stats): Difference | undefined {
  return SYMPTOMS.flatMap((symptom) => excess(symptom, ours, theirs) ?? []).toSorted((a, b) => b.size - a.size)[0];
}

const SUBJECTS: Partial<Record<Measure, string>> = {
  response: "replies take",
  frame: "frames take",
  late: "the share of late frames is",
  network: "the round trip takes",
  distance: "the caller's round trip takes",
};

/** Such as "replies take 1,700 ms against 300 ms". */
export function differenceText({ measure, ours, theirs }: Difference): string {
  return `${SUBJECTS[measure]} ${measureText(measure, ours)} against ${measureText(measure, theirs)}`;
}

/** Which stage moved the same way as the difference, by at least half as much. */
export function blame(difference: Difference, ours: Stats, theirs: Stats): { stage?: Stage; text: string } {
  if (difference.measure === "network") return { stage: "network", text: "" };
  if (difference.measure === "distance") return { text: "That is added to every reply." };
  // Lateness is a share, so it is the time of frames that a stage can account for.
  const timed = difference.measure === "late" ? excess("frame", ours, theirs) : difference;
  const gaps = STAGES.flatMap((stage) =>
    ours[stage] && theirs[stage] ? [{ stage, gapMs: ours[stage][1] - theirs[stage][1] }] : [],
  );
  if (!timed) return { text: "No stage is slower on average, which points to stalls." };
  const totalMs = timed.ours - timed.theirs;
  const [first] = gaps.toSorted((a, b) => (b.gapMs - a.gapMs) / totalMs);
  if (first && first.gapMs / totalMs >= EXPLAINS_SHARE) {
    const { stage, gapMs } = first;
    const cause = stage === "unattributed" ? "Time that no timing event accounts for" : `The ${stage} stage`;
    return {
      stage,
      text: `${cause} explains it: ${measureText(stage, Math.abs(gapMs))} ${gapMs > 0 ? "more" : "less"} a frame.`,
    };
  }
  if (timed.measure === "frame") return { text: "No one stage explains it." };
  const comparable = ours.frame && theirs.frame;
  return { text: comparable ? "No stage of a frame explains it: the time passes before the reply starts." : "" };
}
