import { expect, test } from "vitest";
import { Election } from "../../../shadow/fleet/election.ts";

const state = (name) => ({ shadows: [], heeded: [name] });

/** One key in memory, which can lose the answer to a write that it has made. */
function contenders() {
  const bucket = {
    stored: { value: undefined, revision: 0 },
    losesAnswer: false,
    read: async () => bucket.stored,
    async write(_key, value, revision) {
      if (revision !== bucket.stored.revision) return undefined;
      bucket.stored = { value, revision: revision + 1 };
      if (bucket.losesAnswer) throw new Error("timeout");
      return revision + 1;
    },
  };
  return { bucket, a: new Election(bucket, "a", 1000), b: new Election(bucket, "b", 1000) };
}

test("of two that contend at once one leads, and keeps the lead while it renews", async () => {
  const { a, b } = contenders();
  expect(await Promise.all([a.contend(state("a"), 0), b.contend(state("b"), 0)])).toEqual([state("a"), undefined]);
  for (const nowMs of [900, 1800, 2700]) {
    await a.renew(state("a"));
    expect(await b.contend(state("b"), nowMs)).toBeUndefined();
  }
});

test("a silent leader is replaced from its stored state, and can store nothing after that", async () => {
  const { bucket, a, b } = contenders();
  await a.contend(state("a"), 0);
  await b.contend(state("b"), 0);
  b.interrupted();
  expect(await b.contend(state("b"), 5000)).toBeUndefined();
  expect(await b.contend(state("b"), 6000)).toEqual(state("a"));
  await a.renew(state("late"));
  expect([a.leading, bucket.stored.value]).toEqual([false, { holder: "b", launches: state("a") }]);
});

test("a leader goes on after a lost answer, and after NATS has lost its data", async () => {
  const { bucket, a } = contenders();
  await a.contend(state("a"), 0);
  bucket.losesAnswer = true;
  await expect(a.renew(state("unanswered"))).rejects.toThrow("timeout");
  bucket.losesAnswer = false;
  await a.renew(state("next"));
  bucket.stored = { value: undefined, revision: 0 };
  await a.renew(state("last"));
  expect([a.leading, bucket.stored.value.launches]).toEqual([true, state("last")]);
});

test("after a resignation nobody need wait", async () => {
  const { a, b } = contenders();
  await a.contend(state("a"), 0);
  await a.resign(state("final"));
  expect(await b.contend(state("b"), 0)).toEqual(state("final"));
});
