// Chromium calls the reference pipeline over a slow network, straight and through `serve`. Run it with `isolated`.
import { setTimeout as sleep } from "node:timers/promises";
import { startBackend } from "../../../harness/simulation/backend.ts";
import { formOf } from "../../../media/calls/forms.ts";
import { callingPage, inPage, type Plan } from "../../support/browser-calls.ts";
import { udpRelay } from "../../support/udp-relay.ts";
import { serve } from "../taps/serve.ts";

/** The page's way to `url`. Only the caller is far away. */
function network(url: string, { roundTripMs = 0, channelId }: Plan) {
  let relay;
  const post = async (offer, ticket) => {
    const given = Object.entries({ dcid: channelId, understudy_ticket: ticket });
    const query = new URLSearchParams(given.filter(([, value]) => value !== undefined));
    const request = { method: "POST", body: String(formOf("openai-live")!.write(offer, { model: "reference" }).body) };
    const text = await (await fetch(`${url.replace("ws", "http")}/v1/live/sessions?${query}`, request)).text();
    relay ??= await udpRelay(Number(/ (\d+) typ host/.exec(text)![1]), () => roundTripMs / 2);
    return JSON.parse(relay.reroute(text));
  };
  return {
    ticket: (offer) => post(offer, "new"),
    async answer(offer, ticket) {
      await sleep(roundTripMs / 2);
      return sleep(roundTripMs / 2, (await post(offer, ticket)).transport.sdp);
    },
  };
}

export async function referenceCalls(flags: string[], plans: Record<string, Plan>) {
  const { url } = await startBackend({ engine: "simulated" });
  const through = async (transport) => {
    const shadows = [{ name: "next", url, percent: 100 }];
    return (await serve([{ name: "voice", primary: { url, transport }, shadows }], [], { webrtc: {} })).url;
  };
  const servers = {
    pipeline: url,
    "router, WebRTC primary": await through("webrtc"),
    "router, WebSocket primary": await through("websocket"),
  };
  let remote;
  const { page } = await callingPage({ flags }, () => remote);
  const results = {};
  for (const [server, address] of Object.entries(servers)) {
    for (const [name, plan] of Object.entries({ warmUp: {}, ...plans })) {
      remote = network(address, plan);
      const times = await page.evaluate(inPage, { ...plan, setupOnly: true });
      if (name in plans) results[`${server}: ${name}`] = times;
    }
  }
  return results;
}
