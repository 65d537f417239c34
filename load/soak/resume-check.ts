// Checks from outside that a resumed session is the one that was left: its timeline goes on, and it still answers.
import type { ServerEvent } from "../../media/dialects/dialect.ts";
import type { Line, Script } from "../script.ts";

/** Where an event lies in the session's own audio, if it says. */
function positionOf(event: ServerEvent): number | undefined {
  if (event.kind === "transcript") return event.startMs;
  return event.kind === "speech_started" || event.kind === "speech_stopped" ? event.atMs : undefined;
}

/** After each resume it counts `state_kept`, `state_lost` or `mute_after_resume`, as soon as one of them shows. */
export function checkingResumes(person: Script): Script {
  let line: Line;
  let sessionId: string | undefined;
  let reachedMs: number | undefined;
  let checking = false;

  function conclude(act: string): void {
    if (checking) line.count(act);
    checking = false;
  }

  return {
    format: person.format,
    settings: person.settings,
    speak: (nowMs) => person.speak(nowMs),
    hear: (audio, format, nowMs) => person.hear(audio, format, nowMs),
    begin(next, echo, nowMs) {
      line = next;
      checking = sessionId !== undefined && echo.sessionId === sessionId;
      if (!checking) reachedMs = undefined;
      sessionId = echo.sessionId;
      const watched: Line = {
        send: (event) => next.send(event),
        leave: (how) => next.leave(how),
        reconnect: (afterMs) => next.reconnect(afterMs),
        count(act) {
          if (act === "gave_up") conclude("mute_after_resume");
          next.count(act);
        },
      };
      person.begin(watched, echo, nowMs);
    },
    event(event, nowMs) {
      const atMs = positionOf(event);
      if (atMs !== undefined) {
        if (reachedMs !== undefined) conclude(atMs < reachedMs ? "state_lost" : "state_kept");
        checking = false;
        reachedMs = atMs;
      }
      person.event(event, nowMs);
    },
  };
}
