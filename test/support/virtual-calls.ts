// Simulated callers and the reference pipeline on one virtual clock, with no socket between them.
import { runLoad } from "../../load/run.ts";
import { loadSettings } from "../../load/settings.ts";
import { prepareRepertoire } from "../../load/utterances.ts";
import { DIALECTS } from "../../media/dialects/registry.ts";
import { Door } from "../../pipeline/door.ts";
import { virtualPipeline } from "./pipeline.ts";

const repertoire = prepareRepertoire(DIALECTS["openai-live"], []);

/** `pipeline` and `scenario` are settings as a user writes them. `run` is `runLoad` or `runSoak`. */
export function virtualCalls(pipeline) {
  const { backend, faultSet, clock, wait } = virtualPipeline(pipeline);
  const door = new Door(backend, faultSet);

  function connect(listener, { dialect, encoder, headers }) {
    let [connection, gone]: any = [undefined, false];
    const openedMs = clock.now();
    const later = (run) => clock.after(0, () => gone || run());
    const wire: any = {
      bufferedAmount: 0,
      send(message) {
        const buffer = Buffer.from(message);
        later(() => listener.received({ buffer, start: 0, end: buffer.length }, clock.now()));
      },
      close: (code) => later(() => listener.closed(faultSet.racesWithClose(clock.now() - openedMs) ? 1006 : code)),
      terminate: () => later(() => listener.closed(1006)),
      pause() {},
      resume() {},
    };
    void door.arrive({ headers } as any, dialect).then((arrival: any) => {
      if (gone) return arrival.seat?.release();
      if (!arrival.seat) return listener.fail({ end: "refused", cause: `refused with HTTP status ${arrival.status}` });
      connection = door.connect(wire, arrival);
      listener.opened(clock.now());
    });
    return {
      send: (message) => connection.receive(message),
      sendAudio(audio) {
        const message = Buffer.allocUnsafe(encoder.audioMessageBytes(audio.length));
        encoder.writeAudio(audio, message, 0);
        connection.receive(message);
      },
      close: () => wire.close(1000),
      abandon: () => (gone = true),
      destroy() {
        gone = true;
        connection?.gone();
      },
    };
  }

  async function play(run, scenario, options = {}) {
    const settings = loadSettings.parse({ url: "ws://127.0.0.1:1", protocol: "openai-live", ...scenario });
    const state = { done: false };
    const running = run(settings, { clock, connect, repertoire, ...options }).finally(() => (state.done = true));
    while (!state.done) await wait(20);
    return running;
  }

  return { backend, faultSet, play };
}

export const callVirtually = (pipeline, scenario, options = {}) =>
  virtualCalls(pipeline).play(runLoad, scenario, options);
