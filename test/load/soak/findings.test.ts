// Soaks of the reference pipeline on virtual time, where no other work on the machine can disturb them.
import { expect, test } from "vitest";
import { soakChecks } from "../../../load/soak/findings.ts";
import { runSoak } from "../../../load/soak/soak.ts";
import { MIB } from "../../../media/units.ts";
import { SaveBacklog } from "../../../pipeline/save-backlog.ts";
import { virtualCalls } from "../../support/virtual-calls.ts";

/** With `leaks`, there is a gauge for each unit that the engine can leak by, which gains a MiB for each. */
async function findings(pipeline, { leaks = false } = {}) {
  const { backend, faultSet, play } = virtualCalls(pipeline);
  const backlog = new SaveBacklog(faultSet, backend.clock);
  backlog.delay(backend.app);
  const held = { session_bytes: 0, turn_bytes: 0, second_bytes: 0, silence_bytes: 0 };
  if (leaks) faultSet.leak = (per) => void (held[`${per}_bytes`] += MIB);
  const probes = [{ name: "pipeline", read: async () => ({ ...held, unsaved_states: backlog.length }) }];
  const { summary, soak } = await play(runSoak, { sessions: 8, duration: "150s" }, { probes, drainMs: 0 });
  const checks = soakChecks(summary, soak, { failed: 0 });
  return checks.map(({ name, state, text }) => `${state} ${name}: ${text}`).join("\n");
}

test("a healthy pipeline is accused of nothing", async () => {
  const said = await findings({});
  expect(said).not.toMatch(/^(fail|void)/m);
  expect(said).toMatch(/pass growth.*\npass latency.*\npass reconnect.*\npass close/);
});

test("leaks are told apart by what they follow", async () => {
  const said = await findings({}, { leaks: true });
  expect(said).toMatch(/fail leak: pipeline session_bytes .* follows sessions ended \(1.0 MiB/);
  expect(said).toMatch(/fail leak: pipeline turn_bytes .* follows turns \(/);
  expect(said).toMatch(/fail leak: pipeline second_bytes .* follows session age \(/);
  expect(said).toMatch(/fail leak: pipeline silence_bytes .* follows silence \(/);
});

test("a queue that grows with session age, a close race and state lost on reconnect are each named", async () => {
  const said = await findings({
    faults: [{ kind: "aging", queue: "20ms" }, { kind: "close_race", within: "1s" }, { kind: "amnesia" }],
  });
  expect(said).toMatch(/fail latency: .* frame time .* follows session age\. .* in the queue stage/);
  expect(said).toMatch(/fail close: .* race with setup/);
  expect(said).toMatch(/fail reconnect: State was lost.* earlier point/);
});

test("a backlog of unsaved state is named", async () => {
  expect(await findings({ faults: [{ kind: "unsaved", time: "2s" }] })).toMatch(/fail backlog: .* unsaved_states rose/);
});

test("a helper service that saturates before inference is named", async () => {
  expect(await findings({ simulated: { helperWorkers: 1, helperTime: "700ms" } })).toMatch(
    /fail saturation: .* behind delegation, not in inference/,
  );
});
