// The real `serve` on one core, between a WebRTC primary and a WebSocket shadow that both echo what they hear.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { WebSocketServer } from "ws";
import { formOf } from "../../../media/calls/forms.ts";
import { Endpoint } from "../../../media/webrtc/endpoint.ts";
import { webrtcSettings } from "../../../media/webrtc/settings.ts";
import { cpuMs } from "../../support/processes.ts";
import { serve } from "../taps/serve.ts";

const form = formOf("openai-live")!;
const STARTED = '{"type":"session.started","session":{}}';
const APPEND = '{"type":"session.input_audio.append","audio"';

export async function routedServer() {
  const endpoint = await Endpoint.open(webrtcSettings.parse({}));
  const backends = createServer(async (request, response) => {
    const { peer, sdp } = endpoint.answer(((await json(request)) as any).transport.sdp);
    peer.onAudio = (packet) => peer.sendAudio(packet);
    peer.send(STARTED);
    response.writeHead(201).end(form.write(sdp, {}).body);
  });
  const shadows = new WebSocketServer({ server: backends }).on("connection", (socket) =>
    socket.on("message", (data) => {
      const text = String(data);
      if (text.startsWith(APPEND))
        socket.send(`{"type":"session.output_audio.delta","delta"${text.slice(APPEND.length)}`);
      else socket.send(text.includes("session.start") ? STARTED : '{"type":"session.closed"}');
    }),
  );
  await once(backends.listen(0, "127.0.0.1"), "listening");
  const url = `ws://127.0.0.1:${(backends.address() as any).port}`;
  const route = { name: "voice", primary: { url }, shadows: [{ name: "next", url, percent: 100 }] };
  const router = await serve([route], ["taskset", "-c", "0"], { webrtc: {} });
  const [pid] = (await router.admin.get<any>("/api/status")).workers;
  return {
    async answer(offer) {
      const request = { method: "POST", body: String(form.write(offer, {}).body) };
      const reply = await fetch(`${router.url.replace("ws", "http")}/v1/live/sessions`, request);
      return ((await reply.json()) as any).transport.sdp;
    },
    cpuUs: () => 1000 * cpuMs(pid),
    shadows: shadows.clients,
    async stop() {
      await router.stop();
      await endpoint.close();
      backends.close();
    },
  };
}
