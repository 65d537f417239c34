// One call from the page: the microphone, the connection, and Instant Connect's race.
import { prepareCall } from "../../../media/webrtc/instant-client.ts";
import type { TalkSetting } from "../../talk-api.ts";

export interface CallEvents {
  words(speaker: "caller" | "agent", text: string): void;
  connected(): void;
  ended(): void;
}

export interface Call {
  start(): Promise<void>;
  roundTripMs(): Promise<number | undefined>;
  hangUp(): void;
}

const CHANNEL_ID = 0;
const SPEAKERS: Record<string, "caller" | "agent"> = {
  "session.input_transcript.delta": "caller",
  "session.output_transcript.delta": "agent",
  "conversation.item.input_audio_transcription.completed": "caller",
  "response.output_audio_transcript.delta": "agent",
};

async function post({ url, primary }: TalkSetting, sdp: string, ticket: string | undefined): Promise<Response> {
  const query = new URLSearchParams({ dcid: String(CHANNEL_ID), ...(ticket && { understudy_ticket: ticket }) });
  const live = primary === "openai-live";
  const response = await fetch(`${url}?${query}`, {
    method: "POST",
    headers: { "content-type": live ? "application/json" : "application/sdp", "x-client-source": "web" },
    body: live ? JSON.stringify({ session: { model: "reference" }, transport: { type: "webrtc", sdp } }) : sdp,
  });
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

/** Gets a ticket at once. The microphone is not asked for until `start`. */
export async function prepare(setting: TalkSetting, events: CallEvents): Promise<Call> {
  const connection = new RTCPeerConnection();
  const { sender, receiver } = connection.addTransceiver("audio");
  const channel = connection.createDataChannel("oai-events", { negotiated: true, id: CHANNEL_ID });
  const speaker = new Audio();
  let over = false;
  const hangUp = (): void => {
    sender.track?.stop();
    connection.close();
    if (!over) events.ended();
    over = true;
  };
  channel.addEventListener("close", hangUp);
  connection.addEventListener("connectionstatechange", () => connection.connectionState === "failed" && hangUp());
  channel.addEventListener("message", ({ data }) => {
    const { type, delta, transcript } = JSON.parse(data);
    if (type === "session.started" || type === "session.created") events.connected();
    if (SPEAKERS[type]) events.words(SPEAKERS[type], delta ?? `${transcript} `);
  });
  const call = await prepareCall(connection, {
    ticket: async (offer) => (await post(setting, offer, "new")).json(),
    async answer(offer, ticket) {
      const response = await post(setting, offer, ticket);
      return setting.primary === "openai-live" ? (await response.json()).transport.sdp : response.text();
    },
  });
  return {
    async start() {
      const [microphone] = (await navigator.mediaDevices.getUserMedia({ audio: true })).getTracks();
      if (over) return microphone!.stop();
      await sender.replaceTrack(microphone!);
      Object.assign(speaker, { srcObject: new MediaStream([receiver.track]), autoplay: true });
      await call.connect();
    },
    async roundTripMs() {
      const pair = [...(await connection.getStats()).values()].find(({ nominated }) => nominated);
      return pair?.currentRoundTripTime === undefined ? undefined : 1000 * pair.currentRoundTripTime;
    },
    hangUp,
  };
}
