import { expect, test } from "vitest";
import { consultations, grouper, ours, score } from "../support/consultations.ts";

test.each([0, 300])(
  "real conversations come out in fewer pieces than from the SDK's grouper, the caller %i ms late",
  (lagMs) => {
    const calls = consultations("held out");
    const [own, sdk] = [score(calls, ours(), lagMs), score(calls, grouper(), lagMs)];
    expect(own.split.of).toBeGreaterThan(1000);
    expect(own.split.share).toBeLessThan(sdk.split.share / 5);
    expect(own.backchannels.share).toBeLessThan(sdk.backchannels.share / 5);
    expect(own.misordered.share).toBeLessThan(0.02);
    expect(own.lost.share).toBeLessThan(0.01);
  },
);
