// What is particular to Gemini, Pipecat, described protocols and modules.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { controlConfig } from "../../../harness/config/control.ts";
import { makeConfig } from "../../../harness/config/load.ts";
import { PCM_16K } from "../../../media/audio/format.ts";
import { DIALECTS } from "../../../media/dialects/registry.ts";
import { dialectFor, startBot, toneIn } from "../../support/bots.ts";
import { guarded, REALTIME } from "../../support/guard.ts";
import { call, eventually } from "../../support/peers.ts";
import { startMirror } from "../../support/router.ts";
import { scratchFolder } from "../../support/stored.ts";

const GEMINI = "gemini-live";
const { [GEMINI]: gemini, pipecat } = DIALECTS;
const fast = (dialect, direction, bytes) => dialect.readAudio(direction, bytes, 0, bytes.length);

async function mirrored(protocol, next: any = {}) {
  const [primary, shadow] = await Promise.all([startBot(protocol), startBot(next.protocol ?? protocol)]);
  const mirror = await startMirror({ primary, shadow, route: { protocol }, next });
  return { ...mirror, caller: await call(mirror.url), copy: await shadow.peer() };
}

function geminiSession(to, setup = {}) {
  const rig = guarded(GEMINI, to);
  rig.caller({ setup: { model: "models/m", ...setup } });
  rig.primary({ setupComplete: {} });
  rig.shadow(to === GEMINI ? { setupComplete: {} } : { type: "session.created", session: {} });
  return rig;
}

describe("gemini-live", () => {
  const setup = {
    generationConfig: {
      responseModalities: ["AUDIO"],
      speechConfig: { voiceConfig: { prebuiltVoiceConfig: { voiceName: "Puck" } } },
    },
    realtimeInputConfig: { automaticActivityDetection: { silenceDurationMs: 300 } },
    inputAudioTranscription: {},
    tools: [
      {
        functionDeclarations: [
          {
            name: "find",
            parameters: { type: "OBJECT", properties: { first_name: { type: "STRING", nullable: true } } },
          },
        ],
      },
    ],
  };
  const unwanted = {
    sessionResumption: { handle: "h" },
    avatarConfig: { avatarName: "a" },
    tools: [...setup.tools, { googleSearch: {} }],
  };
  const snake = (value) =>
    JSON.parse(JSON.stringify(value).replace(/"\w+":/g, (key) => key.replace(/[A-Z]/g, "_$&").toLowerCase()));

  test.each([
    ["camel", (same) => same],
    ["snake", snake],
  ])("a setup in %s case loses just what it must", (_, spell) => {
    const rig = geminiSession(GEMINI, spell({ ...setup, ...unwanted }));
    expect(rig.opening).toEqual({ setup: { model: "models/m", ...setup } });
    expect(rig.dropped).toEqual(["hosted_tool", "resumption", "unlisted_field"]);
  });

  test("its tool schemas become JSON Schema for another vendor", () => {
    const parameters = { type: "object", properties: { first_name: { type: ["string", "null"] } } };
    expect(geminiSession(REALTIME, setup).opening.session.tools).toEqual([
      { type: "function", name: "find", parameters },
    ]);
  });

  test("a shadow's tool call gets production's result under its own id, and no request to go on", () => {
    const rig = geminiSession(GEMINI);
    const called = (id) => ({ toolCall: { functionCalls: [{ id, name: "find", args: { first_name: "Ada" } }] } });
    const answer = (id) => ({ toolResponse: { functionResponses: [{ id, name: "find", response: { found: true } }] } });
    rig.primary(called("theirs"));
    rig.shadow(called("ours"));
    rig.caller(answer("theirs"));
    expect(rig.take()).toEqual([answer("ours")]);
    expect(rig.dropped).toEqual([]);
  });

  test("turns marked by hand and typed text keep their form", () => {
    const rig = geminiSession(GEMINI, { realtimeInputConfig: { automaticActivityDetection: { disabled: true } } });
    const messages = [{ activityStart: {} }, { activityEnd: {} }, { text: "Hi" }].map((realtimeInput) => ({
      realtimeInput,
    }));
    rig.caller(...messages);
    expect(rig.take()).toEqual(messages);
  });

  test("a context update, which nothing acknowledges, is filtered and follows", async () => {
    const { caller, copy } = await mirrored(GEMINI);
    caller.send({ setup: { model: "models/m" } });
    await eventually(() => expect(caller.messages).toHaveLength(1));
    const systemInstruction = { parts: [{ text: "Be brief." }] };
    caller.send({ context_update: { systemInstruction, tools: { tools: [{ mcpServers: [{ name: "crm" }] }] } } });
    await eventually(() =>
      expect(copy.events()[1]).toEqual({ contextUpdate: { systemInstruction, tools: { tools: [] } } }),
    );
  });

  test("indented JSON in binary frames is heard, and the age limit is no fault of the shadow", async () => {
    const { caller, copy, ended } = await mirrored(GEMINI);
    caller.send({ setup: { model: "models/m" } });
    await eventually(() => expect(copy.said).toHaveLength(1));
    const inlineData = { mimeType: "audio/pcm;rate=24000", data: Buffer.alloc(9600, 251).toString("base64url") };
    const audio = Buffer.from(
      `${JSON.stringify({ serverContent: { modelTurn: { parts: [{ inlineData }] } } }, undefined, 2)}\n`,
    );
    expect(fast(gemini, "out", audio)).toEqual(Buffer.alloc(9600, 251));
    copy.socket.send(audio);
    copy.socket.send(Buffer.from('{"goAway":{"timeLeft":"50s"}}'));
    expect(await ended("next")).toMatchObject({ end: "closed", framesOut: 10 });
  });
});

describe("pipecat", () => {
  const frame = (audio, sampleRate) =>
    pipecat.serialize({ audio: { audio: audio.toString("base64"), sampleRate, numChannels: 1 } });

  test.each([
    ["pipecat", 480],
    [{ pipecat: { inputRate: 8000 } }, 320],
  ])("a caller at another rate is measured at it, and copied to %j", async (protocol, bytes) => {
    const { caller, copy, ended } = await mirrored("pipecat", { protocol });
    for (const audio of toneIn({ encoding: "pcm16", rate: 12_000 }, 200)) caller.socket.send(frame(audio, 12_000));
    caller.socket.close(1000);
    expect(await ended("primary")).toMatchObject({ framesIn: 10 });
    await copy.closed;
    expect([...copy.audioSizes]).toEqual([bytes]);
  });

  test("a WAV header is not taken for sound", () => {
    const header = Buffer.from("RIFF....WAVE".padEnd(44, "."));
    expect(fast(pipecat, "out", frame(Buffer.concat([header, Buffer.alloc(960)]), 24_000))).toEqual(Buffer.alloc(960));
  });
});

describe("raw", () => {
  test("binary audio too large for the media loop is still audio", async () => {
    const { caller, copy } = await mirrored("raw");
    caller.socket.send(Buffer.concat(toneIn(PCM_16K, 8000)));
    await eventually(() => expect(copy.sound.ms).toBe(8000));
  });

  test("JSON audio with fields that the description lacks is read, and they are not copied", async () => {
    const { caller, copy } = await mirrored({
      raw: { input: { encoding: "pcmu", path: "a.b", fields: { größe: 1 } } },
    });
    caller.send({ größe: 1, user: "ada", a: { b: "AIAAgA==", sequence: 1 } });
    await eventually(() => expect(copy.events()).toEqual([{ größe: 1, a: { b: "AIAAgA==" } }]));
  });

  test.each([
    [{ input: { encoding: "pcm16" } }, "pcm16 needs a rate"],
    [{ input: { encoding: "pcm16", rate: 44_100 } }, "whole thousands"],
    [{ input: { encoding: "pcmu", rate: 16_000 } }, "pcmu takes 8000"],
    [{ input: { encoding: "pcmu" }, output: { encoding: "pcmu", path: "a" } }, "binary both ways or JSON both ways"],
    [{ input: { encoding: "pcmu" }, error: {} }, "at least one field"],
  ])("%j is refused", (raw, words) => expect(() => dialectFor({ raw })).toThrow(words));
});

const configOf = (protocol, shadow) =>
  makeConfig({
    routes: [
      {
        name: "v",
        protocol,
        primary: { url: "ws://127.0.0.1:1" },
        shadows: [{ name: "n", url: "ws://127.0.0.1:1", percent: 1, protocol: shadow }],
      },
    ],
  });

describe("a module", () => {
  function written(source) {
    const { folder, remove } = scratchFolder();
    onTestFinished(remove);
    writeFileSync(join(folder, "own.mjs"), source);
    return { moduleFile: join(folder, "own.mjs") };
  }

  test.each([
    ["export default { name: 'own' }", /own\.mjs: inputFormat: .*decodeClient: expected a function/],
    ["export default {", /Cannot use the dialect in .*own\.mjs/],
  ])("such as `%s` is refused when the config loads", (source, words) => {
    expect(() => configOf("raw", written(source))).toThrow(words);
  });

  test("that throws on a message has only failed to know it", () => {
    const broken = "() => { throw new Error() }";
    const methods = `parse: ${broken}, decodeClient: ${broken}, decodeServer() {}, clientEncoder() {}, shadowable: ${broken}`;
    const dialect = dialectFor(
      written(`export default { name: "own", inputFormat: { encoding: "pcmu", rate: 8000 }, ${methods} }`),
    );
    expect([dialect.parse(Buffer.alloc(1)), dialect.shadowable("/", "")]).toEqual([undefined, false]);
    expect([...dialect.decodeClient({}), ...dialect.decodeServer({})]).toEqual([
      { kind: "unknown" },
      { kind: "unknown" },
    ]);
  });
});

test.each([
  [REALTIME, "twilio", []],
  [REALTIME, GEMINI, ["errors"]],
  ["twilio-fork", REALTIME, ["response", "unanswered", "lateFrames"]],
])("a %s primary with a %s shadow is not judged on %j", (from, to, metrics) => {
  expect(Object.keys(controlConfig(configOf(from, to)).candidates[0].inapplicable)).toEqual(metrics);
});

test("session fields outside the allow-list are named", () => {
  const session = {
    id: "sess_1",
    instructions: "",
    novel: 1,
    unset: null,
    audio: { input: { turn_detection: { type: "server_vad", knob: 2 } } },
  };
  const [{ settings }] = DIALECTS[REALTIME].decodeClient({ type: "session.update", session }) as any;
  expect(settings).toMatchObject({
    removed: ["unlisted_field"],
    unlisted: ["novel", "audio.input.turn_detection.knob"],
  });
});
