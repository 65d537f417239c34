// Exports the workers' spans over OTLP from the main process, so that no collector can hold up a media loop.
import { setTimeout as sleep } from "node:timers/promises";
import {
  DiagLogLevel,
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  TraceFlags,
  diag,
  trace,
  type Tracer,
} from "@opentelemetry/api";
import { setGlobalErrorHandler } from "@opentelemetry/core";
import { OTLPTraceExporter as JsonExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { OTLPTraceExporter as ProtobufExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import {
  AlwaysOnSampler,
  BasicTracerProvider,
  BatchSpanProcessor,
  type SpanExporter,
} from "@opentelemetry/sdk-trace-base";
import { InputError, messageOf } from "../../media/errors.ts";
import type { Logger } from "../log.ts";
import type { SpanData } from "./session-trace.ts";
import type { Spans } from "./tracing.ts";

const CLOSE_WAIT_MS = 2000;
const WARN_EVERY_MS = 60_000;

function exporterFor(env: NodeJS.ProcessEnv): SpanExporter {
  const protocol = env.OTEL_EXPORTER_OTLP_TRACES_PROTOCOL || env.OTEL_EXPORTER_OTLP_PROTOCOL || "http/protobuf";
  const exporter = env.OTEL_TRACES_EXPORTER || "otlp";
  if (exporter !== "otlp") throw new InputError("bad_traces", `OTEL_TRACES_EXPORTER is ${exporter}; use otlp or none.`);
  if (protocol === "http/protobuf") return new ProtobufExporter();
  if (protocol === "http/json") return new JsonExporter();
  const fix = "use http/protobuf or http/json, which collectors take on port 4318";
  throw new InputError("bad_traces", `the OTLP protocol ${protocol} is not supported; ${fix}.`);
}

export class TraceExporter {
  readonly #provider: BasicTracerProvider;
  readonly #tracer: Tracer;
  readonly #log: Logger;
  /** The span being started, whose ids a worker has already sent to the backends. */
  #current: SpanData | undefined;
  #warnedAt = 0;

  constructor(log: Logger) {
    this.#log = log;
    const named = resourceFromAttributes({ "service.name": "understudy" });
    this.#provider = new BasicTracerProvider({
      resource: defaultResource()
        .merge(named)
        .merge(detectResources({ detectors: [envDetector] })),
      sampler: new AlwaysOnSampler(),
      idGenerator: { generateTraceId: () => this.#current!.traceId, generateSpanId: () => this.#current!.spanId },
      spanProcessors: [new BatchSpanProcessor(exporterFor(process.env))],
    });
    this.#tracer = this.#provider.getTracer("understudy");
    const warn = (problem: unknown): void => this.#warn(messageOf(problem));
    setGlobalErrorHandler(warn);
    diag.setLogger({ error: warn, warn, info: warn, debug: warn, verbose: warn }, DiagLogLevel.WARN);
  }

  add({ spans, dropped }: Spans): void {
    if (dropped > 0) this.#warn(`a worker dropped ${dropped} spans`);
    for (const data of spans) {
      const { name, kind, traceId, parentId, at, durationMs, attributes, error } = data;
      const parent = parentId && {
        traceId,
        spanId: parentId,
        traceFlags: TraceFlags.SAMPLED,
        isRemote: kind === "SERVER",
      };
      const context = parent ? trace.setSpanContext(ROOT_CONTEXT, parent) : ROOT_CONTEXT;
      this.#current = data;
      const span = this.#tracer.startSpan(name, { kind: SpanKind[kind], startTime: at, attributes }, context);
      if (error) span.setStatus({ code: SpanStatusCode.ERROR, message: error });
      span.end(at + durationMs);
    }
  }

  /** Sends what is left, but does not wait long for a collector that is away. */
  async close(): Promise<void> {
    const sent = this.#provider.shutdown().catch((error: unknown) => this.#warn(messageOf(error)));
    await Promise.race([sent, sleep(CLOSE_WAIT_MS, undefined, { ref: false })]);
  }

  #warn(problem: string): void {
    if (Date.now() - this.#warnedAt < WARN_EVERY_MS) return;
    this.#warnedAt = Date.now();
    this.#log.warn({ problem }, "some spans were not exported; calls and records are not affected");
  }
}
