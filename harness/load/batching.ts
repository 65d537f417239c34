// Hands the records of a run on this thread to a store, in batches.
import type { RecordSink } from "../../telemetry/records.ts";
import { Batcher, type Batch } from "../../telemetry/store/batch.ts";

const BATCH_EVERY_MS = 1000;

/** `close` hands over the last batch. */
export function batching(write: (batch: Batch) => void): { sink: RecordSink; close(): void } {
  const sink = new Batcher();
  const handOver = (): void => {
    const batch = sink.take();
    if (batch) write(batch);
  };
  const timer = setInterval(handOver, BATCH_EVERY_MS);
  return { sink, close: () => (clearInterval(timer), handOver()) };
}
