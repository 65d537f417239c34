// A guard with wire messages on every side, a virtual clock, and a record of all that it decided.
import { Guard } from "../../media/dialects/guard/guard.ts";
import { DIALECTS, type DialectName } from "../../media/dialects/registry.ts";

export const LIVE = "openai-live";
export const REALTIME = "openai-realtime";
export const PAIRINGS = [
  [LIVE, LIVE],
  [LIVE, REALTIME],
  [REALTIME, LIVE],
  [REALTIME, REALTIME],
] as const;

export function guarded(fromName: DialectName, toName: DialectName, overlay = {}) {
  const [from, to] = [DIALECTS[fromName], DIALECTS[toName]];
  let nowMs = 1000;
  const onWire = (message: any) => JSON.parse(to.serialize(message).toString());
  const seen = {
    opening: undefined as any,
    sent: [] as any[],
    readies: 0,
    dropped: [] as string[],
    answered: [] as [name: string, standIn: boolean][],
    untranslated: [] as string[],
  };
  const guard = new Guard({
    from,
    to,
    overlay,
    port: {
      open: (messages) => (seen.opening = onWire(messages[0])),
      send: (message) => seen.sent.push(onWire(message)),
      ready: () => seen.readies++,
      dropped: (cause) => seen.dropped.push(cause),
      toolAnswered: (name, standIn) => seen.answered.push([name, standIn]),
      untranslated: (names) => seen.untranslated.push(...names),
    },
  });
  const rig = Object.assign(seen, {
    guard,
    caller(...messages: any[]) {
      for (const event of structuredClone(messages.flatMap((message) => from.decodeClient(message)))) {
        if (event.kind === "audio") guard.callerSpoke(nowMs);
        else guard.fromCaller(event, nowMs);
      }
    },
    primary: (...messages: any[]) =>
      messages.flatMap((message) => from.decodeServer(message)).forEach((event) => guard.fromPrimary(event, nowMs)),
    shadow: (...messages: any[]) =>
      messages.flatMap((message) => to.decodeServer(message)).forEach((event) => guard.fromShadow(event, nowMs)),
    wait(durationMs: number) {
      for (const endMs = nowMs + durationMs; nowMs < endMs;) guard.tick((nowMs += 250));
    },
    /** What was sent since the last call. */
    take: () => seen.sent.splice(0),
    /** Sets the session up on both legs, with a primary that echoes what it is asked for. */
    start(session: object = {}) {
      if (fromName === LIVE) {
        rig.caller({ type: "session.start", session });
        rig.primary({ type: "session.started", session });
      } else {
        rig.primary({ type: "session.created", session: {} });
        rig.update(session);
      }
      rig.shadow({ type: toName === LIVE ? "session.started" : "session.created", session: {} });
      return rig;
    },
    update(session: object) {
      rig.caller({ type: "session.update", session });
      rig.primary({ type: "session.updated", session });
    },
  });
  return rig;
}

/** The wire messages and fields that differ between the two dialects. */
export const WIRE = {
  [LIVE]: {
    withTools: (tools: object[], tool_choice?: unknown) => ({
      delegation: { type: "responses", responses: { model: "delegate-1", tools, tool_choice } },
    }),
    toolsOf: (session: any) => session.delegation.responses,
    item: (item: object) => ({ type: "response.item.create", item }),
    call: (call_id: string, name: string, text: string) => ({
      type: "response.event",
      event: { type: "response.output_item.done", item: { type: "function_call", call_id, name, arguments: text } },
    }),
    busy: { type: "response.event", event: { type: "response.created" } },
    idle: { type: "response.event", event: { type: "response.completed" } },
  },
  [REALTIME]: {
    withTools: (tools: object[], tool_choice?: unknown) => ({ tools, tool_choice }),
    toolsOf: (session: any) => session,
    item: (item: object) => ({ type: "conversation.item.create", item }),
    call: (call_id: string, name: string, text: string) => ({
      type: "response.function_call_arguments.done",
      call_id,
      name,
      arguments: text,
    }),
    busy: { type: "response.created", response: {} },
    idle: { type: "response.done", response: { status: "completed" } },
  },
};

export const WEATHER = {
  type: "function",
  name: "weather",
  description: "Today's weather",
  parameters: { type: "object", properties: { city: { type: "string" } } },
};
export const RESPOND = { type: "response.create" };
export const toolOutput = (call_id: string, output: unknown) => ({ type: "function_call_output", call_id, output });
export const userText = (text: string) => ({ type: "message", role: "user", content: [{ type: "input_text", text }] });
