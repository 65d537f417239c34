import { expect, onTestFinished, test } from "vitest";
import { PCM_24K } from "../../media/audio/format.ts";
import { systemClock } from "../../media/clock.ts";
import { PROTOCOLS, startBot, toneIn } from "../support/bots.ts";
import { eventually } from "../support/peers.ts";
import { dial, isSilent, quiet, testPipeline } from "../support/pipeline.ts";

test.each(["gemini-live", "twilio", "pipecat", "raw Opus", "module"])(
  "a caller is answered by a remote %s model",
  async (name) => {
    const remote = { url: (await startBot(PROTOCOLS[name])).url, protocol: PROTOCOLS[name] };
    const client = await dial((await testPipeline({ engine: "remote", remote })).url);
    client.send({ kind: "start", settings: {} });
    await client.next("ready");
    const question = toneIn(PCM_24K, 400);
    const pacing = systemClock.every(5, () => client.sendAudio(question.shift() ?? quiet(20)[0]));
    onTestFinished(() => pacing.cancel());
    await eventually(() => expect(client.frames.filter(({ audio }) => !isSilent(audio)).length).toBeGreaterThan(15));
  },
);
