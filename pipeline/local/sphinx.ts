// Streaming recognition with PocketSphinx. A decoder is large, so a few are shared, each lent for one utterance.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Recogniser } from "./recogniser.ts";
import { requestModel } from "./request-model.ts";
import type { SphinxSettings } from "./settings.ts";
import { loadDecoder, type Decoder } from "./sphinx-decoder.ts";

async function loadDecoders({ models, phrases, decoders }: SphinxSettings): Promise<Decoder[]> {
  const folder = mkdtempSync(join(tmpdir(), "understudy-"));
  const requests = join(folder, "requests.lm");
  try {
    writeFileSync(requests, requestModel(phrases));
    const loaded: Decoder[] = [];
    while (loaded.length < decoders) loaded.push(await loadDecoder(models, requests));
    return loaded;
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** A fault inside a decoder is left unhandled: it ends this process, and the pool moves the calls. */
export async function sphinxRecogniser(settings: SphinxSettings): Promise<Recogniser> {
  /** The last one back is the first one out, since it has adapted to the sound of a recent line. */
  const idle = await loadDecoders(settings);
  const waiting: ((decoder: Decoder) => void)[] = [];

  return {
    streams: true,
    start() {
      let steps = new Promise<Decoder>((lend) => (idle.length > 0 ? lend(idle.pop()!) : waiting.push(lend)));
      const next = <T>(step: (decoder: Decoder) => T | Promise<T>): Promise<T> => {
        const lent = steps;
        const result = lent.then(step);
        steps = result.then(() => lent);
        return result;
      };
      void next((decoder) => decoder.begin());
      return {
        feed: (samples) => void next((decoder) => decoder.process(samples)),
        read: () => next((decoder) => decoder.hypothesis()),
        close: () =>
          void next(async (decoder) => {
            await decoder.end();
            if (waiting.length > 0) waiting.shift()!(decoder);
            else idle.push(decoder);
          }),
      };
    },
  };
}
