// Recognition by an OpenAI-compatible /audio/transcriptions. Each read sends the utterance so far.
// oxlint-disable-next-line import/default -- Node loads the CommonJS build, which the linter does not look at.
import wavefile from "wavefile";
import { z } from "zod";
import { PCM_16K } from "../../media/audio/format.ts";
import { endpointUrl } from "../app/chat-stream.ts";
import type { Recogniser } from "./recogniser.ts";
import type { TranscriptionSettings } from "./settings.ts";

const transcript = z.object({ text: z.string().max(10_000) });

async function transcribe(chunks: Int16Array[], settings: TranscriptionSettings): Promise<string> {
  const bytes = Buffer.concat(chunks.map((chunk) => Buffer.copyBytesFrom(chunk)));
  const wave = new wavefile.WaveFile();
  wave.fromScratch(1, PCM_16K.rate, "16", new Int16Array(bytes.buffer, bytes.byteOffset, bytes.length / 2));
  const body = new FormData();
  body.set("model", settings.model);
  body.set("file", new Blob([wave.toBuffer()], { type: "audio/wav" }), "speech.wav");
  const response = await fetch(endpointUrl(settings.url, "/audio/transcriptions"), {
    method: "POST",
    headers: settings.headers,
    body,
    redirect: "error",
    signal: AbortSignal.timeout(settings.timeout),
  });
  if (response.ok) return transcript.parse(await response.json()).text.trim();
  await response.body?.cancel();
  throw new Error(`the transcription endpoint answered with status ${response.status}`);
}

export function endpointRecogniser(settings: TranscriptionSettings): Recogniser {
  return {
    streams: false,
    start() {
      const chunks: Int16Array[] = [];
      return { feed: (samples) => chunks.push(samples), read: () => transcribe(chunks, settings), close() {} };
    },
  };
}
