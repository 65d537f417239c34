// Turns the state of one test into the numbers and words of a verdict.
import type { Test } from "./slices.ts";
import type { GateResult, Reason } from "./verdict.ts";
import { effectText, lagText, outlookText, placeText, roughly } from "./words.ts";

export function passes(test: Test, passProof: number): boolean {
  return test.tally.evidence("below") >= passProof;
}

export function reasonFor(test: Test, passProof: number): Reason {
  const { gate, tally, slice } = test;
  const subject = { gate: gate.name, ...slice.label };
  const effect = tally.effect({ above: test.proof, below: passProof });
  if (!effect) return { ...subject, text: `No session has yet shown the share of ${gate.counts.replace(/,$/, "")}.` };

  const sentences = [effectText(placeText(slice.label), gate, effect, tally.count)];
  if (gate.metric === "response" && slice.lag.sessions > 0)
    sentences.push(lagText(slice.lag.sumMs / slice.lag.sessions));
  if (test.fails || passes(test, passProof)) return { ...subject, ...effect, text: sentences.join(" ") };

  const outside = effect.estimate > gate.margin;
  const needed = outside ? tally.scoresToProve("above", test.proof) : tally.scoresToProve("below", passProof);
  const moreSessions = needed === undefined ? undefined : roughly(needed);
  return { ...subject, ...effect, moreSessions, text: [...sentences, outlookText(outside, moreSessions)].join(" ") };
}

export function resultFor(test: Test, state: GateResult["state"], passProof: number): GateResult {
  return { ...reasonFor(test, passProof), state, margin: test.gate.margin, sessions: test.tally.count };
}
