// Simulated callers and the reference pipeline on one virtual clock, with no socket between them.
import { runLoad } from "../../load/run.ts";
import { loadSettings } from "../../load/settings.ts";
import { prepareRepertoire } from "../../load/utterances.ts";
import { DIALECTS } from "../../media/dialects/registry.ts";
import { Connection } from "../../pipeline/connection.ts";
import { virtualPipeline } from "./pipeline.ts";

const repertoire = prepareRepertoire(DIALECTS["openai-live"], []);

/** `pipeline` and `scenario` are settings as a user writes them. */
export async function callVirtually(pipeline, scenario, options = {}) {
  const { backend, wait } = virtualPipeline(pipeline);
  const { clock, pool } = backend;
  let calls = 0;

  function connect(listener, { dialect, encoder }) {
    let [connection, gone]: any = [undefined, false];
    const seat = pool.place();
    const later = (run) => clock.after(0, () => gone || run());
    const wire: any = {
      bufferedAmount: 0,
      send(message) {
        const buffer = Buffer.from(message);
        later(() => listener.received({ buffer, start: 0, end: buffer.length }, clock.now()));
      },
      close: (code) => later(() => listener.closed(code)),
      terminate: () => later(() => listener.closed(1006)),
      pause() {},
      resume() {},
    };
    later(() => {
      if (!seat) return listener.fail({ end: "refused", cause: "refused with HTTP status 503" });
      const arrival = { id: `call_${calls++}`, dialect, seat, region: "", source: "", shadow: false, timing: true };
      connection = new Connection(backend, arrival, wire);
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
        seat?.release();
      },
    };
  }

  const settings = loadSettings.parse({ url: "ws://127.0.0.1:1", protocol: "openai-live", ...scenario });
  let summary;
  void runLoad(settings, { clock, connect, repertoire, ...options }).then((result) => (summary = result));
  while (!summary) await wait(1000);
  return summary;
}
