// The process that synthesises speech for one engine instance. Synthesis blocks, so it has a process of its own:
// one caller's answer must not deafen the engine to another.
import { PCM_16K, type AudioFormat } from "../../media/audio/format.ts";
import { synthesise } from "../../media/audio/synth.ts";
import { serveParent } from "../app/child.ts";

export type MouthRequest = { type: "start" } | { type: "speak"; id: number; text: string; format: AudioFormat };
export type MouthNotice = { type: "ready" } | { type: "spoken"; id: number; audio: Uint8Array };

const send = serveParent<MouthRequest, MouthNotice>((request) => {
  if (request.type === "speak") {
    send({ type: "spoken", id: request.id, audio: synthesise(request.text, request.format) });
  } else {
    synthesise("The first sentence is the slowest to make.", PCM_16K);
    send({ type: "ready" });
  }
});
