// The `local` engine: speech detection, recognition and synthesis put together by rules. It is no trained duplex model.
import type { Logger } from "../../telemetry/log.ts";
import type { StartEngine } from "../engine.ts";
import { LocalEngine } from "./instance.ts";
import type { LocalSettings } from "./settings.ts";

/** Throws `InputError`, saying what to install, if there is no recogniser. */
export async function prepareLocal(settings: LocalSettings, log: Logger): Promise<StartEngine> {
  if (!settings.transcription) {
    const { findSphinx } = await import("./sphinx-decoder.ts");
    findSphinx(settings.sphinx.models);
  }
  return (name) => new LocalEngine(settings, log.child({ engine: name }));
}
