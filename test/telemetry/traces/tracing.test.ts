import { afterEach, expect, test, vi } from "vitest";
import { createLogger } from "../../../telemetry/log.ts";
import { Batcher } from "../../../telemetry/store/batch.ts";
import { TraceExporter } from "../../../telemetry/traces/exporter.ts";
import { Tracing } from "../../../telemetry/traces/tracing.ts";
import { scoped } from "../../support/stored.ts";

afterEach(() => void vi.unstubAllEnvs());

const scope = { ...scoped(1), at: 5000 };
const turn = { ...scope, turn: 0, speechMs: 800, outcome: "answered", responseMs: 450 } as const;

test("turns and timed events become spans of their leg, and every record still reaches the sink", () => {
  const [tracing, batcher] = [new Tracing(), new Batcher()];
  const trace = tracing.begin({ traceparent: "rubbish" });
  const sink = trace.tee(batcher);
  sink.turn(turn);
  sink.event({ ...scope, kind: "handoff", name: "", count: 1, durationMs: 700 });
  sink.event({ ...scope, kind: "handoff", name: "warmup", count: 1, durationMs: 600 });
  sink.event({ ...scope, kind: "delegation", name: "", count: 1, durationMs: 90 });
  sink.event({ ...scope, kind: "tool_call", name: "lookup", count: 1 });

  const [, traceId, parentId] = trace.traceparent(scope.labels.leg).split("-");
  expect(tracing.take().spans).toMatchObject([
    { name: "turn", traceId, parentId, at: 4200, durationMs: 1250, attributes: { "understudy.response_ms": 450 } },
    { name: "handoff", parentId, at: 5000, durationMs: 700, attributes: { "understudy.warmup_ms": 600 } },
    { name: "delegation", parentId, durationMs: 90 },
  ]);
  expect(batcher.take()).toMatchObject({ turns: [turn], events: { length: 4 } });
});

test("a session that the sampler leaves out makes no span, and its backends are told so", () => {
  vi.stubEnv("OTEL_TRACES_SAMPLER", "always_off");
  const tracing = new Tracing();
  const trace = tracing.begin({});
  trace.tee(new Batcher()).turn(turn);
  expect(tracing.take().spans).toEqual([]);
  expect(trace.traceparent("next")).toMatch(/^00-[\da-f]{32}-[\da-f]{16}-00$/);
});

test("spans that nobody takes are bounded, and the rest are counted", () => {
  const tracing = new Tracing();
  const sink = tracing.begin({}).tee(new Batcher());
  for (let count = 0; count < 6000; count++) sink.turn(turn);
  expect(tracing.take()).toMatchObject({ spans: { length: 5000 }, dropped: 1000 });
});

test("gRPC is refused, with the fix", () => {
  vi.stubEnv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc");
  expect(() => new TraceExporter(createLogger("test", "silent"))).toThrow("use http/protobuf");
});
