// A backend that speaks a dialect through its server encoder: it sets the session up and leaves the rest to the test.
import { PCM_24K } from "../../media/audio/format.ts";
import { DIALECTS, type DialectName } from "../../media/dialects/registry.ts";
import { startBackend } from "./peers.ts";

/** Each peer gains `say(...serverEvents)`, and `said`, the wire messages that it has sent. */
export function startDialectBackend(name: DialectName) {
  const dialect = DIALECTS[name];
  return startBackend((peer) => {
    const encoder = dialect.serverEncoder();
    peer.said = [];
    peer.say = (...events) => {
      for (const message of events.flatMap((event) => encoder.encode(event))) {
        peer.said.push(message);
        peer.send(message);
      }
    };
    const echo = (kind, settings) =>
      peer.say({ kind, settings, inputFormat: PCM_24K, outputFormat: PCM_24K, ...settings });
    if (dialect.speaksFirst === "server") echo("ready", {});
    peer.socket.on("message", (data) => {
      const [event] = dialect.decodeClient(dialect.parse(data));
      if (event.kind === "start") echo("ready", event.settings);
      if (event.kind === "update") echo("updated", event.settings);
      if (event.kind === "close") peer.say({ kind: "closed", reason: "close_requested" });
    });
  });
}
