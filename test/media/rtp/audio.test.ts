import { describe, expect, test } from "vitest";
import { PCM_16K, PCM_24K, PCMU } from "../../../media/audio/format.ts";
import { OpusDecoder } from "../../../media/audio/opus.ts";
import { VirtualClock } from "../../../media/clock.ts";
import { seeded } from "../../../media/random.ts";
import { AudioReceiver } from "../../../media/rtp/audio-receiver.ts";
import { AudioSender } from "../../../media/rtp/audio-sender.ts";
import { CODECS } from "../../../media/rtp/codec-names.ts";
import { fromBytes, hush, join, levelOf, toBytes, tone } from "../../support/sounds.ts";

/** A sender and a receiver on virtual time. `delayOf` gives each packet's delay, or nothing to lose it. */
function link({ codec = "opus", from = PCM_16K, to = PCM_16K, delayOf = () => 0 }: any = {}) {
  const clock = new VirtualClock();
  const [packets, frames, origins] = [[], [], []] as any[][];
  const onFrame = (frame, origin) => (frames.push(frame), origins.push(origin));
  const receiver = new AudioReceiver({ codec, format: to, onFrame });
  const send = (packet) => {
    packets.push({ ...packet, atMs: clock.now() });
    const delayMs = delayOf(packet, clock.now());
    if (delayMs !== undefined) clock.after(delayMs, () => receiver.push(packet, clock.now()));
  };
  clock.every(20, (dueMs) => receiver.tick(dueMs));
  const count = (origin) => origins.filter((one) => one === origin).length;
  return { clock, sender: new AudioSender({ codec, format: from, clock, send }), receiver, packets, frames, count };
}

describe.each(CODECS)("%s", (codec) => {
  test("carries a tone between formats, in real time", () => {
    const { clock, sender, packets, frames } = link({ codec, to: PCM_24K });
    sender.write(toBytes(tone(1000)));
    clock.advance(1000);
    expect(packets.at(-1).atMs).toBeCloseTo(970, 0);
    expect(frames.map((frame) => frame.length)).toEqual(Array(50).fill(960));
    expect(Math.abs(levelOf(fromBytes(Buffer.concat(frames.slice(10)))) + 15)).toBeLessThan(1);
  });

  test("keeps its length through loss and reordering", () => {
    const random = seeded(3);
    const delayOf = ({ sequence }) => (sequence % 20 === 7 ? undefined : Math.min(sequence, 30) * random());
    const { clock, sender, count } = link({ codec, delayOf });
    sender.write(toBytes(tone(10_000)));
    clock.advance(10_020);
    expect([count("received"), count("concealed"), count("silence")]).toEqual([475, 25, 0]);
  });

  test("fills suppressed silence, during the pause and to the exact length", () => {
    const { clock, sender, packets, frames, count } = link({ codec });
    sender.write(toBytes(tone(200)));
    clock.advance(2000);
    expect(frames.length).toBeGreaterThan(90);
    sender.write(toBytes(tone(200)));
    clock.advance(200);
    expect([count("received"), count("silence")]).toEqual([20, 90]);
    expect(packets.filter(({ marker }) => marker).map(({ sequence }) => sequence)).toEqual([0, 10]);
  });
});

test("G.711 passes bit for bit", () => {
  const { clock, sender, frames } = link({ codec: "pcmu", from: PCMU, to: PCMU });
  const audio = toBytes(tone(400, { rate: 8000 }), PCMU);
  sender.write(audio);
  clock.advance(400);
  expect(Buffer.concat(frames)).toEqual(audio);
});

test("a stall loses no speech, and its filler is made up from the next pause", () => {
  const delayOf = (_, nowMs) => (nowMs > 200 && nowMs < 700 ? 700 - nowMs : 0);
  const { clock, sender, frames } = link({ codec: "pcmu", delayOf });
  sender.write(toBytes(join(tone(1000), hush(1000))));
  clock.advance(2000);
  expect(frames.filter((frame) => levelOf(fromBytes(frame)) > -18)).toHaveLength(50);
  expect(frames).toHaveLength(100);
});

test("a damaged Opus packet is concealed", () => {
  const { receiver, count } = link();
  receiver.push({ sequence: 0, timestamp: 0, marker: false, payload: Uint8Array.of(0xff, 0xff) }, 0);
  expect(count("concealed")).toBe(1);
});

test("Opus decoders are independent, and closing one twice is harmless", () => {
  const { clock, sender, packets } = link();
  sender.write(toBytes(tone(100)));
  clock.advance(100);
  const closed = new OpusDecoder(16_000);
  closed.close();
  const decoders = Array.from({ length: 500 }, () => new OpusDecoder(16_000));
  closed.close();
  const outputs = decoders.map((decoder) => Buffer.concat(packets.map(({ payload }) => decoder.decode(payload)!)));
  expect(new Set(outputs.map((output) => output.toString("hex"))).size).toBe(1);
  expect(outputs[0]).toHaveLength(3200);
});

test("the sender drops its queue on demand, and refuses more than two minutes", () => {
  const { clock, sender, packets } = link({ codec: "pcmu" });
  expect(sender.write(toBytes(hush(121_000)))).toBe(false);
  sender.write(toBytes(tone(1000)));
  clock.advance(100);
  sender.clear();
  clock.advance(1000);
  expect(packets).toHaveLength(6);
});

test.each([200, -200])("a source whose clock is off by %i ppm gains neither delay nor gaps in 20 minutes", (ppm) => {
  const { clock, sender, count } = link({ codec: "pcmu", from: PCMU, to: PCMU });
  const frame = toBytes(tone(20, { rate: 8000 }), PCMU);
  clock.every(20 * (1 - ppm / 1e6), () => sender.write(frame));
  clock.advance(1_200_000);
  expect(sender.queuedMs).toBeLessThanOrEqual(20);
  expect(count("silence") + count("concealed")).toBe(0);
  expect(Math.abs(count("received") - 60_000 * (1 + ppm / 1e6))).toBeLessThan(2);
});
