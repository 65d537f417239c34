import fc from "fast-check";
import { expect, test } from "vitest";
import { KillSwitches } from "../../../shadow/launch/switches.ts";

const kill = (region, reason?) => ({ selector: { region }, time: new Date(0).toISOString(), actor: "tester", reason });
const regions = (copy) => copy.list().map(({ selector }) => selector.region);

test("copies that are changed and merged in any order come to hold the same", () => {
  const router = fc.nat(2);
  const step = fc.tuple(fc.constantFrom("kill", "lift", "withdraw", "merge"), router, router, fc.nat(5));
  const converges = fc.property(fc.array(step, { size: "medium" }), (steps) => {
    const copies = [0, 1, 2].map(() => new KillSwitches());
    for (const [what, here, other, now] of steps) {
      if (what === "kill") copies[here].add(kill(`r${other}`));
      if (what === "lift") copies[here].lift(`region=r${other}`, now);
      if (what === "withdraw") copies[here].withdraw(`call${other}`, now);
      if (what === "merge") copies[here].merge(copies[other].saved());
    }
    const states = copies.map((copy) => copy.saved());
    for (const copy of copies) for (const state of states) copy.merge(state);
    expect(new Set(copies.map((copy) => copy.contents())).size).toBe(1);
    expect(states.map((state) => copies[0].merge(state))).toEqual([false, false, false]);
  });
  fc.assert(converges, { seed: 1 });
});

test("an old copy does not bring back a lifted kill, but killing again on it does", () => {
  const [fleet, cutOff] = [new KillSwitches(), new KillSwitches()];
  fleet.add(kill("eu"));
  cutOff.merge(fleet.saved());
  fleet.lift("all", 1);
  fleet.merge(cutOff.saved());
  expect(regions(fleet)).toEqual([]);
  cutOff.add(kill("eu"));
  fleet.merge(cutOff.saved());
  expect(regions(fleet)).toEqual(["eu"]);
});

test("at its largest it fits one NATS message, and still takes `kill all`", () => {
  const copy = new KillSwitches();
  const names = Array.from({ length: 2100 }, (_, index) => [index.toString(16).padStart(32, "0"), Date.now()]);
  copy.merge({ kills: [], lifted: names, withdrawn: names } as any);
  expect(() => names.forEach(([name]) => copy.add(kill(name, "語".repeat(1000))))).toThrow("Use `kill all`");
  copy.add({ ...kill("eu"), selector: {} });
  expect(Buffer.byteLength(JSON.stringify(copy.saved()))).toBeLessThan(800_000);
});
