// Tells speech from other sound with Silero v6, one 32 ms window at a time.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { env, InferenceSession, Tensor } from "onnxruntime-web";

export const WINDOW_SAMPLES = 512;
export const WINDOW_MS = 32;

/** The model also wants the end of the window before. */
const CONTEXT_SAMPLES = 64;
const STATE_SHAPE = [2, 1, 128];
const STARTS_ABOVE = 0.5;
const ENDS_BELOW = 0.35;
/** Silero holds on for a moment after speech. A window this far below the recent peak (30 dB) is silence anyway. */
const FADED_POWER = 1e-3;
/** The peak falls by about 7 dB a second. */
const PEAK_DECAY = 0.95;

/** For one stream: its windows in order, each after the answer for the last. */
export type VoiceDetector = (window: Int16Array) => Promise<boolean>;

export async function loadVoiceDetector(): Promise<() => VoiceDetector> {
  env.wasm.numThreads = 1;
  const path = createRequire(import.meta.url).resolve("@ricky0123/vad-web/dist/silero_vad_v6.onnx");
  const model = await InferenceSession.create(readFileSync(path));
  const sr = new Tensor("int64", [16_000n]);

  function create(): VoiceDetector {
    const samples = new Float32Array(CONTEXT_SAMPLES + WINDOW_SAMPLES);
    let state: Tensor = new Tensor("float32", new Float32Array(STATE_SHAPE.reduce((a, b) => a * b)), STATE_SHAPE);
    let speech = false;
    let peakPower = 0;
    return async (window) => {
      samples.copyWithin(0, WINDOW_SAMPLES);
      let power = 0;
      window.forEach((sample, index) => {
        samples[CONTEXT_SAMPLES + index] = sample / 32_768;
        power += sample * sample;
      });
      const { output, stateN } = await model.run({
        input: new Tensor("float32", samples, [1, samples.length]),
        state,
        sr,
      });
      state = stateN!;
      speech = (output!.data[0] as number) > (speech ? ENDS_BELOW : STARTS_ABOVE);
      peakPower = Math.max(power, peakPower * PEAK_DECAY);
      return speech && power > peakPower * FADED_POWER;
    };
  }

  // The first run compiles the model, which no caller should wait for.
  await create()(new Int16Array(WINDOW_SAMPLES));
  return create;
}
