// Soaks of the reference pipeline on virtual time, where no other work on the machine can disturb its latency.
import { expect, test } from "vitest";
import { loadSettings } from "../../../load/settings.ts";
import { soakChecks } from "../../../load/soak/findings.ts";
import { runSoak } from "../../../load/soak/soak.ts";
import { prepareRepertoire } from "../../../load/utterances.ts";
import { DIALECTS } from "../../../media/dialects/registry.ts";
import { Connection } from "../../../pipeline/connection.ts";
import { virtualPipeline } from "../../support/pipeline.ts";

const dialect = DIALECTS["openai-live"];
const repertoire = prepareRepertoire(dialect, []);

async function findings(pipeline) {
  const { clock, backend, wait } = virtualPipeline(pipeline);
  let calls = 0;
  function connect(listener) {
    const encoder = dialect.clientEncoder();
    const wire: any = {
      bufferedAmount: 0,
      send: (buffer) => clock.after(0, () => listener.received({ buffer, start: 0, end: buffer.length }, clock.now())),
      close: (code) => clock.after(0, () => listener.closed(code)),
      pause() {},
      resume() {},
    };
    const labels = { id: `call_${++calls}`, region: "", source: "", shadow: false, timing: true };
    const far = new Connection(backend, { dialect, seat: backend.pool.place(), ...labels }, wire);
    clock.after(0, () => listener.opened(clock.now()));
    return {
      send: (message) => far.receive(Buffer.from(message)),
      sendAudio(audio) {
        const message = Buffer.alloc(encoder.audioMessageBytes(audio.length));
        encoder.writeAudio(audio, message, 0);
        far.receive(message);
      },
      close() {},
      abandon() {},
      destroy: () => far.gone(),
    };
  }
  const settings = loadSettings.parse({
    url: "ws://127.0.0.1:1",
    protocol: dialect.name,
    sessions: 8,
    duration: "150s",
  });
  const state = { done: false };
  const soaking = runSoak(settings, { probes: [], drainMs: 0, clock, connect, repertoire }).finally(
    () => (state.done = true),
  );
  while (!state.done) await wait(20);
  const { summary, soak } = await soaking;
  return soakChecks(summary, soak, settings.thresholds).flatMap(({ name, state: result, text }) =>
    result === "pass" ? [] : `${name}: ${text}`,
  );
}

test("a healthy pipeline is accused of nothing", async () => {
  expect(await findings({})).toEqual([]);
});

test("a queue that grows with session age is named", async () => {
  expect(await findings({ faults: [{ kind: "aging", queue: "20ms" }] })).toEqual([
    expect.stringMatching(/^latency: .* frame time .* follows session age\. The growth is in the queue stage/),
  ]);
});

test("a helper service that saturates before inference is named", async () => {
  expect(await findings({ simulated: { helperWorkers: 1, helperTime: "700ms" } })).toContainEqual(
    expect.stringMatching(/^saturation: .* behind delegation, not in inference/),
  );
});
