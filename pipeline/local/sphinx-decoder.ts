// The few calls into PocketSphinx (0.8+5prealpha, as Debian and Ubuntu ship it). Slow ones run on a thread.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import koffi, { type LibraryHandle } from "koffi";
import { InputError } from "../../media/errors.ts";

export interface Decoder {
  begin(): void;
  /** One at a time. */
  process(samples: Int16Array): Promise<void>;
  hypothesis(): string;
  end(): Promise<void>;
}

/** The share of the mixed language model that goes to the extra one. */
const EXTRA_MODEL_WEIGHT = 0.8;
/** Above the usual 6.5, since requests are more predictable than voices. At 10, other speech suffers. */
const LANGUAGE_WEIGHT = "8";
const THREAD_STACK_BYTES = 1 << 20;

function filesIn(models: string): Record<"acoustic" | "language" | "dictionary", string> {
  return {
    acoustic: join(models, "en-us"),
    language: join(models, "en-us.lm.bin"),
    dictionary: join(models, "cmudict-en-us.dict"),
  };
}

function missing(what: string, cause?: unknown): InputError {
  const fix =
    "Install it (on Debian or Ubuntu: apt install libpocketsphinx3 pocketsphinx-en-us), or set " +
    "local.transcription.url in the settings file (-c) to an OpenAI-compatible transcription endpoint. " +
    "--engine simulated needs neither, but understands nothing.";
  return new InputError("no_recogniser", `The local engine needs PocketSphinx, but ${what} is missing. ${fix}`, {
    cause,
  });
}

type SlowCall = (...args: unknown[]) => Promise<unknown>;

let library: LibraryHandle | undefined;

/** Throws `InputError`, saying what to install, if the library or its models are missing. */
export function findSphinx(models: string): LibraryHandle {
  const absent = Object.values(filesIn(models)).find((path) => !existsSync(path));
  if (absent) throw missing(absent);
  if (library) return library;
  koffi.config({ async_stack_size: THREAD_STACK_BYTES });
  try {
    return (library = koffi.load("libpocketsphinx.so.3"));
  } catch (error) {
    throw missing("libpocketsphinx.so.3", error);
  }
}

/** `extraModel` is the path of an ARPA file to mix into the general language model. A decoder is never freed. */
export async function loadDecoder(models: string, extraModel?: string): Promise<Decoder> {
  const sphinx = findSphinx(models);
  const files = filesIn(models);
  const slow = (signature: string): SlowCall => promisify(sphinx.func(signature).async) as SlowCall;
  const checked = <T>(result: T): T => {
    if (result === null || (typeof result === "number" && result < 0))
      throw new Error(`PocketSphinx failed on ${models}`);
    return result;
  };

  sphinx.func("void err_set_logfp(void *)")(null);
  // With one pass only, the hypothesis at a pause is already the final one.
  const options = {
    hmm: files.acoustic,
    dict: files.dictionary,
    fwdflat: "no",
    bestpath: "no",
    remove_silence: "no",
    lw: LANGUAGE_WEIGHT,
  };
  const argv = ["understudy", ...Object.entries(options).flatMap(([name, value]) => [`-${name}`, value])];
  const parse = sphinx.func("void *cmd_ln_parse_r(void *, void *, int, const char **, int)");
  const config = checked(parse(null, sphinx.func("void *ps_args()")(), argv.length, argv, 1));
  const decoder = checked(await slow("void *ps_init(void *)")(config));

  const logmath = sphinx.func("void *ps_get_logmath(void *)")(decoder);
  const readModel = async (path: string): Promise<unknown> =>
    checked(await slow("void *ngram_model_read(void *, const char *, int, void *)")(config, path, 0, logmath));
  let model = await readModel(files.language);
  if (extraModel !== undefined) {
    const mix = slow("void *ngram_model_set_init(void *, void **, const char **, const float *, int)");
    const weights = [1 - EXTRA_MODEL_WEIGHT, EXTRA_MODEL_WEIGHT];
    model = checked(await mix(config, [model, await readModel(extraModel)], ["general", "extra"], weights, 2));
  }
  checked(await slow("int ps_set_lm(void *, const char *, void *)")(decoder, "speech", model));
  checked(sphinx.func("int ps_set_search(void *, const char *)")(decoder, "speech"));

  const begin = sphinx.func("int ps_start_utt(void *)");
  const process = slow("int ps_process_raw(void *, const int16_t *, size_t, int, int)");
  const hypothesis = sphinx.func("const char *ps_get_hyp(void *, void *)");
  const end = slow("int ps_end_utt(void *)");
  return {
    begin: () => void checked(begin(decoder)),
    process: async (samples) => void checked(await process(decoder, samples, samples.length, 0, 0)),
    hypothesis: () => hypothesis(decoder, null) ?? "",
    end: async () => void checked(await end(decoder)),
  };
}
