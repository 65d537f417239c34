// Begins each session's trace on a media worker, and holds its spans until the main process takes them.
import type { IncomingHttpHeaders } from "node:http";
import { ROOT_CONTEXT, defaultTextMapGetter, trace } from "@opentelemetry/api";
import { W3CTraceContextPropagator } from "@opentelemetry/core";
import { BasicTracerProvider } from "@opentelemetry/sdk-trace-base";
import { SessionTrace, type SpanData } from "./session-trace.ts";

export interface Spans {
  spans: SpanData[];
  dropped: number;
}

const MAX_PENDING = 5000;

export class Tracing {
  /** It exports nothing: it only mints ids, and samples as OTEL_TRACES_SAMPLER says. */
  readonly #tracer = new BasicTracerProvider().getTracer("understudy");
  readonly #propagator = new W3CTraceContextPropagator();
  #pending: Spans = { spans: [], dropped: 0 };

  /** Continues the caller's trace, if its request names one. */
  begin(headers: IncomingHttpHeaders): SessionTrace {
    const context = this.#propagator.extract(ROOT_CONTEXT, headers, defaultTextMapGetter);
    const own = this.#tracer.startSpan("session", {}, context).spanContext();
    return new SessionTrace(own, trace.getSpanContext(context)?.spanId, (span) => {
      if (this.#pending.spans.length < MAX_PENDING) this.#pending.spans.push(span);
      else this.#pending.dropped++;
    });
  }

  take(): Spans {
    const taken = this.#pending;
    this.#pending = { spans: [], dropped: 0 };
    return taken;
  }
}
