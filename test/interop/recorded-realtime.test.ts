// Recordings of the real Realtime service, from the pydantic-ai project (MIT), through the codec and the guard.
import { describe, expect, test } from "vitest";
import { DIALECTS } from "../../media/dialects/registry.ts";
import { guarded, LIVE, REALTIME, WIRE } from "../support/guard.ts";
import { productionIds, RECORDINGS, recording } from "../support/recordings.ts";

const realtime = DIALECTS[REALTIME];

describe.each(RECORDINGS)("%s", (name) => {
  const log = recording(name);

  test("every message is known, and all audio takes the fast path", () => {
    for (const { direction, data } of log) {
      const events = direction === "sent" ? realtime.decodeClient(data) : realtime.decodeServer(data);
      expect(events, data.type).not.toContainEqual({ kind: "unknown" });
      const bytes = realtime.serialize(data);
      const audio = realtime.readAudio(direction === "sent" ? "in" : "out", bytes, 0, bytes.length);
      expect(audio, data.type).toEqual(events.find((event) => event.kind === "audio")?.audio);
    }
  });

  test.each([LIVE, REALTIME] as const)("a %s shadow gets the same agent and no production id", (to) => {
    const rig = guarded(REALTIME, to);
    for (const { direction, data } of log) {
      if (direction === "sent") rig.caller(data);
      else rig.primary(data);
      if (data.type === "response.function_call_arguments.done") {
        rig.shadow(WIRE[to].call("call_own", data.name, JSON.stringify(JSON.parse(data.arguments))));
      }
    }
    rig.wait(2000);

    const { session } = log.findLast(({ data }) => data.type === "session.updated")!.data;
    expect(rig.opening.session.instructions).toBe(session.instructions);
    expect(WIRE[to].toolsOf(rig.opening.session).tools).toEqual(session.tools);
    const items = (messages: any[]) => messages.flatMap(({ item }) => item?.output ?? item?.content[0].text ?? []);
    expect(items(rig.sent)).toEqual(items(log.filter(({ direction }) => direction === "sent").map(({ data }) => data)));
    const sent = JSON.stringify([rig.opening, rig.sent]);
    expect(productionIds(log).filter((id) => sent.includes(id))).toEqual([]);
  });
});
