import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { until, Workspace } from "../support/cli.ts";
import { eventually, liveCall, speak, startBackend, tone } from "../support/peers.ts";

const TRACE = "4bf92f3577b34da6a3ce929d0e0e4736";
const CALLER_SPAN = "00f067aa0ba902b7";
const headers = { traceparent: `00-${TRACE}-${CALLER_SPAN}-01`, tracestate: "vendor=1", baggage: "user=ada" };

async function collector({ answers = true } = {}) {
  const posts = [];
  const server = createServer(async (request, response) => {
    posts.push({ request, body: await buffer(request) });
    if (answers) response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${(server.address() as any).port}` };
  return { posts, env: { ...env, OTEL_BSP_SCHEDULE_DELAY: "50" } };
}

async function mirroredCall(env) {
  const [primary, shadow] = await Promise.all([startBackend(), startBackend()]);
  const space = new Workspace();
  const shadows = [{ name: "next", url: shadow.url, percent: 100 }];
  space.configure({ routes: [{ name: "voice", protocol: "openai-live", primary: { url: primary.url }, shadows }] });
  const serving = await space.serve(env);
  const caller = await liveCall(serving.url, { headers });
  const legs = await Promise.all([primary.peer(), shadow.peer()]);
  speak(caller, tone(25));
  await eventually(() => legs.forEach((leg) => expect(leg.sound().length).toBe(25 * 960)));
  caller.socket.close(1000);
  await Promise.all(legs.map(({ closed }) => closed));
  return { ...serving, sent: legs.map(({ request }) => request.headers) };
}

test("a session continues the caller's trace, and each backend is told its own leg's span", async () => {
  const { posts, env } = await collector();
  const { sent, stop } = await mirroredCall({
    ...env,
    OTEL_EXPORTER_OTLP_PROTOCOL: "http/json",
    OTEL_SERVICE_NAME: "edge",
  });
  await stop("SIGTERM");

  const resources = posts.flatMap(({ body }) => JSON.parse(body).resourceSpans);
  const spans = resources.flatMap(({ scopeSpans }) => scopeSpans[0].spans);
  const named = (name) => spans.filter((span) => span.name === name);
  expect(resources[0].resource.attributes).toContainEqual({ key: "service.name", value: { stringValue: "edge" } });
  expect(new Set(spans.map(({ traceId }) => traceId))).toEqual(new Set([TRACE]));
  expect(named("session")).toMatchObject([{ parentSpanId: CALLER_SPAN }]);
  const legs = [...named("leg primary"), ...named("leg next")];
  expect(legs.map(({ parentSpanId }) => parentSpanId)).toEqual(Array(2).fill(named("session")[0].spanId));
  expect(sent.map(({ traceparent }) => traceparent)).toEqual(legs.map(({ spanId }) => `00-${TRACE}-${spanId}-01`));
  expect(new Set(named("setup").map(({ parentSpanId }) => parentSpanId))).toEqual(
    new Set(legs.map(({ spanId }) => spanId)),
  );
  expect(sent.map(({ tracestate, baggage }) => [tracestate, baggage])).toEqual([
    ["vendor=1", "user=ada"],
    [undefined, undefined],
  ]);
  expect(spans.length).toBeLessThan(25);
});

test("a collector that never answers holds up neither calls nor the end of serve", async () => {
  const { posts, env } = await collector({ answers: false });
  const { stop } = await mirroredCall({ ...env, OTEL_EXPORTER_OTLP_TIMEOUT: "3600000" });
  await until(() => posts.length > 0);
  expect(posts[0].request).toMatchObject({ url: "/v1/traces", headers: { "content-type": "application/x-protobuf" } });
  expect(posts[0].body.includes(Buffer.from(TRACE, "hex"))).toBe(true);
  expect(await stop("SIGTERM")).toBe(0);
});

test("with tracing off, the caller's traceparent goes to the primary alone", async () => {
  const { sent } = await mirroredCall({ OTEL_SDK_DISABLED: "true", ...(await collector()).env });
  expect(sent.map(({ traceparent }) => traceparent)).toEqual([headers.traceparent, undefined]);
});
