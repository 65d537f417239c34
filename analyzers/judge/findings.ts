// Turns the state of one test into the numbers and words of a verdict.
import type { Test } from "./slices.ts";
import type { GateResult, Reason } from "./verdict.ts";
import { effectText, lagText, outlookText, placeText, roughly, stretchText } from "./words.ts";

/** A test with this part of the evidence that would fail it holds up a pass and a ramp. */
const SUSPICION = 0.4;

export const suspect = (test: Test): boolean => test.worst.progress >= SUSPICION;

export function passes(test: Test, passProof: number): boolean {
  return !suspect(test) && test.whole.tally.evidence("below") >= passProof;
}

export function reasonFor(test: Test, passProof: number): Reason {
  const { gate, slice } = test;
  const stretch = suspect(test) ? test.worst : test.whole;
  const { tally, proof } = stretch;
  const subject = { gate: gate.name, ...slice.label };
  const effect = tally.effect({ above: proof, below: passProof });
  if (!effect) return { ...subject, text: `No session has yet shown the share of ${gate.counts.replace(/,$/, "")}.` };

  const sentences = [effectText(placeText(slice.label), gate, effect, stretchText(test, stretch))];
  if (gate.metric === "response" && stretch === test.whole && slice.lag.sessions > 0)
    sentences.push(lagText(slice.lag.sumMs / slice.lag.sessions));
  if (test.fails || passes(test, passProof)) return { ...subject, ...effect, text: sentences.join(" ") };

  const outside = effect.estimate > gate.margin;
  const needed = outside ? tally.scoresToProve("above", proof) : tally.scoresToProve("below", passProof);
  const moreSessions = needed === undefined ? undefined : roughly(needed);
  return { ...subject, ...effect, moreSessions, text: [...sentences, outlookText(outside, moreSessions)].join(" ") };
}

export function resultFor(test: Test, state: GateResult["state"], passProof: number): GateResult {
  return { ...reasonFor(test, passProof), state, margin: test.gate.margin, sessions: test.whole.tally.count };
}
