// A load run on virtual time, with a scripted target at the far end of each connection and no socket between.
import { runLoad } from "../../load/run.ts";
import { loadSettings } from "../../load/settings.ts";
import { prepareRepertoire } from "../../load/utterances.ts";
import { VirtualClock } from "../../media/clock.ts";
import { DIALECTS } from "../../media/dialects/registry.ts";
import { ScriptedTarget } from "./scripted-target.ts";

const repertoires = {};

/**
 * `prepare` is given each connection as it is made. Its `delayMs` is how long the target's messages take; without one
 * they are lost. Its `ending` says how the caller left.
 */
export function virtualLoad(scenario, prepare = (_far) => {}, options = {}) {
  const settings = loadSettings.parse({ url: "ws://127.0.0.1:1", protocol: "openai-live", ...scenario });
  const repertoire = (repertoires[settings.protocol] ??= prepareRepertoire(DIALECTS[settings.protocol], []));
  const base = new VirtualClock();

  function connect(listener, { dialect, headers, clock }) {
    let lastMs = 0;
    const back = (run) => {
      if (far.delayMs === undefined) return;
      clock.at((lastMs = Math.max(lastMs, clock.now() + far.delayMs)), () => far.ending || run());
    };
    const target = new ScriptedTarget(dialect, (message) =>
      back(() => listener.received({ buffer: message, start: 0, end: message.length }, clock.now())),
    );
    const far = { target, listener, headers, atMs: clock.now(), delayMs: 0, ending: undefined };
    prepare(far);
    clock.after(0, () => {
      if (!far.ending) listener.opened(clock.now());
      target.open();
    });
    return {
      send: (message) => target.receive(message),
      sendAudio: (audio) => target.hear(audio),
      close: () => back(() => listener.closed(1000)),
      abandon: () => (far.ending ??= "halfOpen"),
      destroy: (reset) => (far.ending ??= reset ? "reset" : "closed"),
    };
  }

  const running = runLoad(settings, { clock: base, connect, repertoire, ...options });
  const finish = () => {
    base.advance(settings.duration + 20_000);
    return running;
  };
  return { clock: base, finish };
}
