// Recordings of the real Gemini Live service, from the pydantic-ai project (MIT), through codec and router.
import { describe, expect, test } from "vitest";
import { DIALECTS } from "../../media/dialects/registry.ts";
import { startBot } from "../support/bots.ts";
import { call, eventually, startBackend } from "../support/peers.ts";
import { recording } from "../support/recordings.ts";
import { startMirror } from "../support/router.ts";

const GEMINI = "gemini-live";
const gemini = DIALECTS[GEMINI];
const NAMES = ["audio_in_server_vad_turn", "message_history_seeding", "text_in_audio_out_turn", "tool_call_round"];

describe.each(NAMES)("%s", (name) => {
  const log = recording(`test_google_ws/test_${name}`);
  const asked = log.flatMap(({ direction, data }) => (direction === "sent" ? gemini.decodeClient(data) : []));

  test("every message is known, and all audio takes the fast path", () => {
    for (const { direction, data } of log) {
      const events = direction === "sent" ? gemini.decodeClient(data) : gemini.decodeServer(data);
      expect(events).not.toContainEqual({ kind: "unknown" });
      const bytes = gemini.serialize(data);
      const audio = gemini.readAudio(direction === "sent" ? "in" : "out", bytes, 0, bytes.length);
      expect(audio).toEqual(events.find((event) => event.kind === "audio")?.audio);
    }
  });

  test.each([GEMINI, "openai-realtime"])(
    "the router relays it unchanged, and a %s shadow gets the same agent and words",
    async (protocol) => {
      const [production, shadow] = await Promise.all([startBackend(() => {}), startBot(protocol)]);
      const { url, records, ended } = await startMirror({
        primary: production,
        shadow,
        route: { protocol: GEMINI },
        next: { protocol },
      });
      const caller = await call(`${url}/${gemini.defaultPath}?key=k`);
      const [primary, copy] = await Promise.all([production.peer(), shadow.peer()]);

      // The service sends its JSON in binary frames.
      const wire = { sent: [], received: [] };
      const allArrived = () =>
        eventually(() => expect({ sent: primary.messages, received: caller.messages }).toEqual(wire));
      for (const [index, { direction, data }] of log.entries()) {
        if (direction !== log[index - 1]?.direction) await allArrived();
        wire[direction].push(direction === "sent" ? JSON.stringify(data) : gemini.serialize(data));
        (direction === "sent" ? caller : primary).socket.send(wire[direction].at(-1));
      }
      await allArrived();
      caller.socket.close(1000);
      expect(await ended("next")).toMatchObject({ end: "closed" });

      const gist = (events) => ({
        instructions: events[0].settings.instructions,
        tools: events[0].settings.tools?.map((tool) => [tool.name, tool.parameters]),
        words: events.flatMap(({ role, text }) => (text ? `${role}: ${text}` : [])),
        replies: events.filter(({ kind }) => kind === "respond").length,
      });
      expect(gist(copy.heard)).toEqual(gist(asked));
      expect(copy.sound.ms > 0).toBe(name === "audio_in_server_vad_turn");
      expect(copy.messages.join()).not.toContain("function-call-");
      expect(records.event.filter((event) => event.kind === "error" || /^un(known|listed)/.test(event.name))).toEqual(
        [],
      );
    },
  );
});
