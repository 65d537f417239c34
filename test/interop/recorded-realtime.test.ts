// Recordings of the real Realtime service, from the pydantic-ai project (MIT), through codec, guard and router.
import { describe, expect, test } from "vitest";
import { DIALECTS } from "../../media/dialects/registry.ts";
import { startDialectBackend } from "../support/dialect-backend.ts";
import { guarded, LIVE, REALTIME, WIRE } from "../support/guard.ts";
import { call, eventually, startBackend } from "../support/peers.ts";
import { productionIds, RECORDINGS, recording } from "../support/recordings.ts";
import { startRouter } from "../support/router.ts";

const realtime = DIALECTS[REALTIME];

describe.each(RECORDINGS)("%s", (name) => {
  const log = recording(name);
  const { session } = log.findLast(({ data }) => data.type === "session.updated")!.data;

  function expectSameAgentAndNoIds(to: typeof LIVE | typeof REALTIME, messages: any[]) {
    expect(messages[0].session.instructions).toBe(session.instructions);
    expect(WIRE[to].toolsOf(messages[0].session).tools).toEqual(session.tools);
    const text = JSON.stringify(messages);
    expect(productionIds(log).filter((id) => text.includes(id))).toEqual([]);
  }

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

    expectSameAgentAndNoIds(to, [rig.opening, ...rig.sent]);
    const items = (messages: any[]) => messages.flatMap(({ item }) => item?.output ?? item?.content[0].text ?? []);
    expect(items(rig.sent)).toEqual(items(log.filter(({ direction }) => direction === "sent").map(({ data }) => data)));
  });

  test.each([LIVE, REALTIME] as const)("the router relays it unchanged beside a %s shadow", async (to) => {
    const [primaryBackend, shadowBackend] = await Promise.all([startBackend(() => {}), startDialectBackend(to)]);
    const shadows = [{ name: "next", url: shadowBackend.url, protocol: to }];
    const { url } = await startRouter({
      routes: [{ name: "voice", protocol: REALTIME, primary: { url: primaryBackend.url }, shadows }],
    });
    const caller = await call(`${url}/v1/realtime?model=gpt-realtime`);
    const [primary, shadow] = await Promise.all([primaryBackend.peer(), shadowBackend.peer()]);

    const texts = { sent: [] as string[], received: [] as string[] };
    const allArrived = () =>
      eventually(() => expect({ sent: primary.messages, received: caller.messages }).toEqual(texts));
    for (const [index, { direction, data }] of log.entries()) {
      if (direction !== log[index - 1]?.direction) await allArrived();
      texts[direction].push(JSON.stringify(data));
      (direction === "sent" ? caller : primary).send(data);
    }
    await allArrived();
    await eventually(() => expect(shadow.messages).not.toEqual([]));
    caller.socket.close(1000);
    await shadow.closed;
    expectSameAgentAndNoIds(to, shadow.events());
  });
});
