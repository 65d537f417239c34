// A sample rate, as a config gives it.
import { z } from "zod";
import { pcmAt } from "./common.ts";

export const sampleRate = z
  .int()
  .refine((rate) => pcmAt(rate) !== undefined, "expected hertz in whole thousands from 8000 to 48000, such as 16000");
