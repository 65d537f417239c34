import { expect, test } from "vitest";
import { Outbox, unpack } from "../../../shadow/fleet/outbox.ts";

const records = (some) => ({ events: [], evidence: [], legs: [], sessions: [], ...some });

test("only what a controller reads is sent, and a second try repeats nothing", () => {
  const outbox = new Outbox();
  const events = ["open", "tool_call"].map((kind) => ({ kind, callHash: "secret" }));
  outbox.add(records({ events, sessions: [{ session: "1", callHash: "secret" }] }));
  const unanswered = outbox.next();
  expect(JSON.stringify(unanswered.items)).toBe('[["events",{"kind":"open"}],["sessions",{"session":"1"}]]');
  outbox.add(records({ legs: [{ session: "2" }] }));
  const again = outbox.next();
  expect(unpack(again, unanswered.first + unanswered.items.length)).toEqual(records({ legs: [{ session: "2" }] }));
  outbox.taken(again);
  expect(outbox.next()).toBeUndefined();
});

test("while nothing is taken the oldest give way and are counted, and each parcel fits a message", () => {
  const outbox = new Outbox();
  const padding = "x".repeat(10_000);
  for (let index = 0; index < 2000; index++) outbox.add(records({ legs: [{ index, padding }] }));
  const kept = [];
  for (let parcel; (parcel = outbox.next()); outbox.taken(parcel)) {
    expect(JSON.stringify(parcel).length).toBeLessThan(600_000);
    kept.push(...unpack(parcel).legs.map(({ index }: any) => index));
  }
  expect(outbox.dropped).toBeGreaterThan(300);
  expect(kept).toEqual(Array.from({ length: 2000 - outbox.dropped }, (_, index) => outbox.dropped + index));
});
