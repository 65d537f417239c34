// What must hold of every dialect, and of every pairing of two.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { runLoad } from "../../../load/run.ts";
import { loadSettings } from "../../../load/settings.ts";
import { faultOf } from "../../../load/thresholds.ts";
import { repertoireOf } from "../../../load/utterances.ts";
import { silence } from "../../../media/audio/format.ts";
import { audioMessage } from "../../../media/dialects/common.ts";
import { dialectFor, HERTZ, PROTOCOLS, startBot, toneIn } from "../../support/bots.ts";
import { call, eventually } from "../../support/peers.ts";
import { INSTRUCTIONS, OPENINGS, SECRET, sendAsIs } from "../../support/planted.ts";
import { startRouter } from "../../support/router.ts";

const ALL = Object.entries<any>(PROTOCOLS);
const SPOKEN_MS = 600;
const takesInstructions = (name) => /^(openai|gemini)/.test(name);
const legOf = (name) => name.replace(" ", "-");

describe.each(ALL)("%s", (name, protocol) => {
  const dialect = dialectFor(protocol);

  test("decodes anything at all without throwing, to events that can cross threads", () => {
    const parsed = OPENINGS[name].flatMap((message) => (Buffer.isBuffer(message) ? dialect.parse(message) : message));
    const keys = [
      ...new Set(JSON.stringify(parsed).match(/(?<=")\w+(?=")/g)),
      "media",
      "audio",
      "serverContent",
      "toolCall",
      "__proto__",
    ];
    const word = fc.constantFrom(...keys);
    const shaped = fc.object({ key: word, values: [word, fc.integer(), fc.boolean(), fc.constant(null)], maxDepth: 4 });
    const property = fc.property(shaped, fc.uint8Array(), (object: any, bytes) => {
      for (const direction of ["in", "out"] as const) dialect.readAudio(direction, Buffer.from(bytes), 0, bytes.length);
      for (const message of [object, dialect.parse(Buffer.from(bytes))].filter(Boolean)) {
        expect(structuredClone(dialect.decodeClient(message))).not.toEqual([]);
        expect(structuredClone(dialect.decodeServer(message))).not.toEqual([]);
      }
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test("as the primary, is relayed unchanged, while a shadow of every dialect hears the caller and no secret", async () => {
    const production = await startBot(protocol);
    const bots = await Promise.all(ALL.map(([, each]) => startBot(each)));
    const shadows = ALL.map(([other, each], index) => ({ name: legOf(other), protocol: each, url: bots[index].url }));
    const { url, records } = await startRouter({
      routes: [{ name: "voice", protocol, primary: { url: production.url }, shadows }],
    });
    const caller = await call(`${url}/${SECRET}?key=${SECRET}`, {
      headers: { authorization: SECRET, "x-twilio-signature": SECRET },
    });
    const primary = await production.peer();
    const peers = await Promise.all(bots.map((bot) => bot.peer()));

    const sent = OPENINGS[name].map((message) => sendAsIs(caller, message));
    const [format] = dialect.formats;
    const encoder = dialect.clientEncoder();
    for (const frame of [...toneIn(format, SPOKEN_MS), ...Array(20).fill(silence(format, 20))]) {
      const payload = audioMessage(encoder, frame);
      sent.push(sendAsIs(caller, dialect.binary ? payload : String(payload)));
    }
    await eventually(() => expect(primary.messages).toEqual(sent));
    await eventually(() =>
      peers.forEach(({ sound }, index) => expect(sound.ms, ALL[index][0]).toBeGreaterThanOrEqual(SPOKEN_MS - 20)),
    );
    await eventually(() => expect(caller.messages).toEqual(primary.said));
    caller.socket.close(1000);
    await eventually(() => expect(records.leg).toHaveLength(1 + ALL.length));

    for (const [index, [other, each]] of ALL.entries()) {
      const { sound, messages, heard, request } = peers[index];
      const leg = records.leg.find(({ labels }) => labels.leg === legOf(other));
      expect([request.url, request.rawHeaders, messages].join(), other).not.toContain(SECRET);
      expect(
        heard.filter(({ kind }) => kind === "unknown" || kind === "other"),
        other,
      ).toEqual([]);
      expect(sound.ms, other).toBeLessThanOrEqual(SPOKEN_MS + 60);
      // One swing may be lost at the edge of each frame.
      expect(Math.abs(sound.swings / ((2 * HERTZ * SPOKEN_MS) / 1000) - 1), other).toBeLessThan(0.1);
      expect(leg, other).toMatchObject({ end: "closed", protocol: dialectFor(each).name, setupMs: expect.any(Number) });
      expect(leg.framesOut > 0, other).toBe(other !== "twilio-fork");
      if (!takesInstructions(name) || !takesInstructions(other)) continue;
      expect(heard[0].settings, other).toMatchObject({ instructions: INSTRUCTIONS, tools: [{ name: "weather" }] });
    }
    expect(records.event.filter(({ kind }) => kind === "error")).toEqual([]);
  });
});

test("the load generator holds a conversation in every dialect", async () => {
  const runs = ALL.map(async ([name, protocol]) => {
    const bot = await startBot(protocol);
    const clip = Buffer.concat(toneIn(dialectFor(protocol).formats[0], 600));
    const repertoire = repertoireOf(dialectFor(protocol), { turns: [clip], acknowledgement: clip });
    const over = new AbortController();
    const running = runLoad(loadSettings.parse({ url: bot.url, protocol, duration: "50s", rampUp: "0s" }), {
      signal: over.signal,
      repertoire,
    });
    const peer = await bot.peer();
    const answered = () => peer.replies > 0 && (name === "twilio-fork" || peer.said.length > 20);
    await eventually(() => expect(answered(), name).toBe(true));
    over.abort();
    const summary = await running;
    expect({ fault: faultOf(summary), ...summary.sessions }, name).toMatchObject({
      fault: undefined,
      ready: 1,
      failed: 0,
    });
    expect(summary.frames.received >= 20, name).toBe(name !== "twilio-fork");
    expect(
      peer.heard.filter(({ kind }) => kind === "unknown"),
      name,
    ).toEqual([]);
  });
  await Promise.all(runs);
});
