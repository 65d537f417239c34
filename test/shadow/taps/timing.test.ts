// One agent is both production and the shadow, with a planted difference that each tap must give back.
import { describe, expect, test } from "vitest";
import { PCM_24K, PCMA, PCMU } from "../../../media/audio/format.ts";
import { seeded } from "../../../media/random.ts";
import { PAYLOAD_TYPES, TICKS_PER_MS } from "../../../media/rtp/codec-names.ts";
import { createDecoder, createEncoder } from "../../../media/rtp/codec.ts";
import { writeRtp } from "../../../media/rtp/packet.ts";
import { createTap } from "../../../media/tap/tap.ts";
import { SenderClock } from "../../../shadow/taps/sender-clock.ts";
import { TAP_TIMING } from "../../../shadow/taps/timing.ts";
import { startBackend } from "../../support/peers.ts";
import { reflect } from "../../support/sideband.ts";
import { agent, callerSound, fork, framesOf, isLoud, startTapped, TOKEN, TURNS } from "../../support/tapped.ts";

const LATENCY_MS = 10;

/** Plays the call, and shows each side's frames to the tap. Production hears what a codec has left of them. */
function converse(world, format, tap, latencyMs = LATENCY_MS) {
  const answer = agent(format);
  return world.play(framesOf(callerSound(format), format), (frame, index) => {
    const reply = answer(tap.caller(frame, index)?.decoded ?? frame);
    world.clock.after(latencyMs, () => tap.agent(reply, index));
  });
}

async function expectRecovered(world, plantedMs, errorMs) {
  const differencesMs = await world.differencesMs();
  expect(differencesMs).toHaveLength(TURNS);
  expect(differencesMs.filter((ms) => !(Math.abs(ms - plantedMs) <= errorMs))).toEqual([]);
}

async function throughRtp(world, { codec, format, suppress = false, jitterMs = 0, latencyMs = LATENCY_MS }: any) {
  const forked = await fork(world, { stream: { opusPayloadType: PAYLOAD_TYPES.opus } });
  const random = seeded(7);
  const stream = (send) => {
    const encoder = createEncoder(codec, format);
    const decoder = createDecoder(codec, format);
    let sequence = 65_500;
    return (frame, index) => {
      if (suppress && index > 5 && !isLoud(frame, format)) return;
      const audio = {
        sequence: sequence++,
        timestamp: index * 20 * TICKS_PER_MS[codec],
        marker: false,
        payload: encoder.encode(frame),
      };
      const packet = writeRtp(audio, PAYLOAD_TYPES[codec], 1);
      world.clock.after(jitterMs * random(), () => send(packet));
      return { decoded: decoder.decode(audio.payload) };
    };
  };
  await converse(world, format, { caller: stream(forked.caller), agent: stream(forked.agent) }, latencyMs);
  forked.end();
}

async function throughSideband(plantedMs, agentChunkFrames) {
  const production = await startBackend((peer) => peer.send({ type: "session.started", session: { id: "live_1" } }));
  const world = await startTapped({
    tap: { sideband: { url: production.url } },
    shadowLatencyMs: LATENCY_MS + plantedMs,
  });
  await world.taps.attach({ route: "bot", sessionId: "live_1", attributes: {} });
  await converse(world, PCM_24K, reflect(production.peers[0].send, agentChunkFrames));
  production.peers[0].send({ type: "session.closed", reason: "remote_hangup" });
  return world;
}

describe.for([0, 50])("a shadow that is %i ms slower", (plantedMs) => {
  const shadowLatencyMs = LATENCY_MS + plantedMs;

  test("behind the library", async () => {
    const world = await startTapped({ tap: { library: { token: TOKEN } }, shadowLatencyMs });
    const tap = createTap({ url: world.url, token: TOKEN });
    const call = tap.call({ format: PCM_24K });
    await converse(world, PCM_24K, { caller: call.callerAudio, agent: call.agentAudio });
    await tap.close();
    await expectRecovered(world, plantedMs, TAP_TIMING.library.errorMs);
  });

  test.for([
    { codec: "pcmu", format: PCMU },
    { codec: "opus", format: PCM_24K },
    { codec: "pcma", format: PCMA, suppress: true },
    { codec: "pcmu", format: PCMU, jitterMs: 10 },
  ])("behind RTP: $codec, silence suppressed $suppress, jitter $jitterMs", async (options) => {
    const world = await startTapped({ tap: { rtp: {} }, shadowLatencyMs });
    await throughRtp(world, options);
    await expectRecovered(world, plantedMs, TAP_TIMING.rtp.errorMs);
  });

  test("behind a sideband that reflects the agent's audio as it is made", async () => {
    await expectRecovered(await throughSideband(plantedMs, 1), plantedMs, 10);
  });

  test("behind a sideband that first gathers 200 ms of the agent's audio", async () => {
    await expectRecovered(await throughSideband(plantedMs, 10), plantedMs, TAP_TIMING.sideband.errorMs);
  });
});

test("`pathDelay` takes the way to production's backend and back off its replies", async () => {
  const world = await startTapped({ tap: { rtp: {}, pathDelay: "80ms" } });
  await throughRtp(world, { codec: "pcmu", format: PCMU, latencyMs: LATENCY_MS + 80 });
  await expectRecovered(world, 0, TAP_TIMING.rtp.errorMs);
});

test("a sender's clock that drifts is followed for hours, and jitter barely moves it", () => {
  const clock = new SenderClock();
  const random = seeded(1);
  let [beforeMs, worstErrorMs, worstStepMs] = [NaN, 0, 0];
  for (let nowMs = 1000; nowMs < 2 * 3_600_000; nowMs += 100) {
    const sentMs = 5e8 + nowMs * 1.0002;
    const offsetMs = clock.offsetMs(sentMs, nowMs + 40 * random());
    worstErrorMs = Math.max(worstErrorMs, Math.abs(sentMs + offsetMs - nowMs));
    worstStepMs = Math.max(worstStepMs, Math.abs(offsetMs - beforeMs) || 0);
    beforeMs = offsetMs;
  }
  expect(worstErrorMs).toBeLessThan(40);
  expect(worstStepMs).toBeLessThan(0.3);
});
