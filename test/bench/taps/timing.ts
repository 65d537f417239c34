// Planted differences, in real time. Production and one shadow are the same simulated pipeline; in the other shadow
// every frame takes 50 ms longer. Each call is copied through all three taps at once.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket, WebSocketServer } from "ws";
import { startBackend } from "../../../harness/simulation/backend.ts";
import { createConverter } from "../../../media/audio/convert.ts";
import { PCM_24K, PCMU, silence } from "../../../media/audio/format.ts";
import { synthesise } from "../../../media/audio/synth.ts";
import { systemClock } from "../../../media/clock.ts";
import { writeRtp } from "../../../media/rtp/packet.ts";
import { createTap } from "../../../media/tap/tap.ts";
import { reflect } from "../../support/sideband.ts";
import { round, serve, TOKEN } from "./serve.ts";

const SENTENCES = ["Where is my order?", "Are you open on Sunday?", "I need a new card.", "Can I pay by phone?"];
const CALLS = 8;
const TURN_MS = 7000;

export async function timingError({ seconds }) {
  const turns = Math.ceil((2000 * seconds) / TURN_MS);
  const sentences = SENTENCES.map((text) => synthesise(text, PCM_24K));
  const same = await startBackend({ engine: "simulated" });
  const slower = await startBackend({ engine: "simulated", faults: [{ kind: "slow", encode: "50ms" }] });
  const sidebands = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  await once(sidebands, "listening");
  const taps = {
    library: { token: TOKEN },
    rtp: {},
    sideband: { url: `ws://127.0.0.1:${(sidebands.address() as any).port}` },
  };
  const understudy = await serve(
    Object.entries(taps).map(([name, settings]) => ({
      name,
      tap: { [name]: settings },
      shadows: Object.entries({ 0: same, 50: slower }).map(([ms, { url }]) => ({
        name: `${name}-${ms}`,
        url,
        percent: 100,
      })),
    })),
  );
  const library = createTap({ url: understudy.url, token: TOKEN });
  const udp = createSocket("udp4");
  await once(udp.bind(0, "127.0.0.1"), "listening");

  async function tapsFor(index) {
    const attaching = once(sidebands, "connection");
    const attached = await understudy.admin.post<any>("/api/taps/sideband", {
      route: "sideband",
      sessionId: `live_${index}`,
    });
    const [line] = await attaching;
    line.send(JSON.stringify({ type: "session.started", session: {} }));
    const sideband = reflect((event) => line.send(JSON.stringify(event)));
    const stream = { from: `127.0.0.1:${udp.address().port}` };
    const forked = await understudy.admin.post<any>("/api/taps/rtp", { route: "rtp", caller: stream, agent: stream });
    const call = library.call({ format: PCM_24K });
    function side(name) {
      const { convert } = createConverter(PCM_24K, PCMU);
      let sequence = 0;
      return (frame) => {
        udp.send(
          writeRtp({ sequence, timestamp: 160 * sequence++, marker: false, payload: convert(frame) }, 0, 1),
          forked[name].port,
          "127.0.0.1",
        );
        call[`${name}Audio`](frame);
        sideband[name](frame);
      };
    }
    const end = () =>
      Promise.all([
        call.end(),
        ...[attached, forked].map(({ session }) => understudy.admin.post("/api/taps/end", { session })),
      ]);
    return { caller: side("caller"), agent: side("agent"), end };
  }

  async function converse(index, tapped) {
    const audio = silence(PCM_24K, 2000 + turns * TURN_MS);
    for (let turn = 0; turn < turns; turn++)
      audio.set(sentences[(index + turn) % 4]!, 48 * (2000 + turn * TURN_MS + 27 * index));
    const production = new WebSocket(`${same.url}/v1/live/sessions`);
    await once(production, "open");
    production.send(JSON.stringify({ type: "session.start", session: { model: "gpt-live-1.1" } }));
    await once(production, "message");
    production.on("message", (data) => {
      const { type, delta } = JSON.parse(String(data));
      if (type === "session.output_audio.delta") tapped.agent(Buffer.from(delta, "base64"));
    });
    const startMs = systemClock.now();
    for (let at = 0; at < audio.length; at += 960) {
      await new Promise((due) => systemClock.at(startMs + at / 48, due));
      production.send(
        JSON.stringify({ type: "session.input_audio.append", audio: audio.toString("base64", at, at + 960) }),
      );
      tapped.caller(audio.subarray(at, at + 960));
    }
    production.terminate();
    await tapped.end();
  }

  const calls = [];
  for (let index = 0; index < CALLS; index++) calls.push(converse(index, await tapsFor(index)));
  await Promise.all(calls);
  await sleep(3000);
  const rows =
    await understudy.sql(`SELECT s.leg, count(), avg(s.response_ms - p.response_ms AS d), quantilesExact(0.05, 0.95)(d)[1], quantilesExact(0.05, 0.95)(d)[2], min(d), max(d)
    FROM turns s JOIN turns p ON s.session = p.session AND s.turn = p.turn
    WHERE p.leg = 'primary' AND s.leg != 'primary' AND s.outcome = 'answered' AND p.outcome = 'answered' GROUP BY s.leg ORDER BY s.leg`);
  await Promise.all([library.close(), understudy.stop(), same.close(), slower.close()]);
  const columns = ["turns", "mean", "p5", "p95", "least", "most"];
  console.log(
    `How much slower each shadow was measured to be, in ms, of ${CALLS * turns} turns. Its name says what was planted.`,
  );
  console.table(
    Object.fromEntries(
      rows.map(([leg, ...cells]) => [
        leg,
        Object.fromEntries(cells.map((cell, at) => [columns[at], round(Number(cell))])),
      ]),
    ),
  );
}
