// Recorded WebSocket exchanges with OpenAI Realtime. Credit: Pydantic Services Inc. and contributors (MIT).
import { readFileSync } from "node:fs";
import { parse } from "yaml";
import { dataPath } from "./data.ts";

export const RECORDINGS = [
  "test_openai_ws/test_audio_in_server_vad_turn",
  "test_openai_ws/test_message_history_seeding",
  "test_openai_ws/test_text_in_audio_out_turn",
  "test_openai_ws/test_tool_call_round",
  "test_openai_ws_sideband/test_webrtc_sideband_audio_turn",
  "test_openai_ws_sideband/test_webrtc_sideband_text_turn",
];

/** `sent` is from the client to the server. */
export function recording(name: string): { direction: "sent" | "received"; data: any }[] {
  const { interactions } = parse(readFileSync(dataPath("realtime-event-logs", `${name}.yaml`), "utf8"));
  return interactions.filter(({ kind }: any) => kind === "message");
}

export function productionIds(log: object) {
  const ids = JSON.stringify(log).match(/\b(sess|item|call|resp|conv|event|rtc)_[A-Za-z0-9]{16,}/g);
  if (!ids) throw new Error("The recording holds no ids, so it would prove nothing.");
  return [...new Set(ids)];
}
