// The load generator calls the reference pipeline over WebRTC.
import { expect, test } from "vitest";
import { runLoad } from "../../load/run.ts";
import { loadSettings } from "../../load/settings.ts";
import { Batcher } from "../../telemetry/store/batch.ts";
import { testPipeline } from "../support/pipeline.ts";
import { dialWebRtc, postOffer } from "../support/routed-calls.ts";
import { until } from "../support/webrtc.ts";

test.for([
  ["openai-live", []],
  ["openai-realtime", ["lossy"]],
])("%s callers are answered, on the networks %j", { timeout: 90_000 }, async ([protocol, regions]) => {
  const { url, pool } = await testPipeline();
  const networks = { lossy: { roundTrip: "40ms", jitter: "5ms", loss: 5, burst: 1, driftPpm: 200 } };
  const [sink, stop] = [new Batcher(), new AbortController()];
  const settings = loadSettings.parse({ url, protocol, transport: "webrtc", duration: "60s", regions, networks });
  const keep = sink.turn.bind(sink);
  sink.turn = (turn) => (keep(turn), turn.outcome !== "censored" && stop.abort());
  await runLoad(settings, { sink, signal: stop.signal });
  const { legs } = sink.take();
  expect(legs).toMatchObject([{ end: "closed", labels: { transport: "webrtc", engine: "e1" } }]);
  expect(legs[0].framesOut).toBeGreaterThan(10);
  expect(legs[0].setupParts).toHaveProperty("dtls");
  await until(() => pool.instances.every(({ seats }) => seats === 0));
});

test("a refusal is an HTTP error, and takes no seat", async () => {
  const { url, pool } = await testPipeline();
  expect((await postOffer(url, "openai-realtime", "hello")).status).toBe(400);
  const session = { model: "m", audio: { format: { type: "audio/pcm", rate: 48_000 } } };
  expect((await dialWebRtc(url, "openai-live", { session })).reply.text).toContain("unsupported_audio_format");
  expect(pool.instances.map(({ seats }) => seats)).not.toContain(1);
});

test("a scenario that WebRTC cannot run is refused", () => {
  const parse = (more) =>
    loadSettings.safeParse({ url: "ws://127.0.0.1:1", transport: "webrtc", ...more }).error.message;
  expect(parse({ protocol: "twilio" })).toContain("only openai-live and openai-realtime");
  expect(parse({ protocol: "openai-live", speed: 2 })).toContain("real time");
});
