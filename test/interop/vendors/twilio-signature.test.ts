// Twilio's own library signs each call, and checks the signature at the backends.
import twilio from "twilio";
import { expect, test } from "vitest";
import { call, startBackend } from "../../support/peers.ts";
import { startMirror } from "../../support/router.ts";

const TOKEN = "production-token";
const PUBLIC_HOST = "voice.example.test";
const isValid = ({ request }, token, url) =>
  twilio.validateRequest(token, request.headers["x-twilio-signature"] ?? "", url, {});

async function dialled({ signedWith = TOKEN, signedUrl = `wss://${PUBLIC_HOST}/stream`, twilioAuthToken = undefined }) {
  const [primary, shadow] = await Promise.all([startBackend(() => {}), startBackend(() => {})]);
  const route = { protocol: "twilio", primary: { url: primary.url, twilioAuthToken } };
  const { url } = await startMirror({ primary, shadow, route, next: { twilioAuthToken: "candidate-token" } });
  const signature = twilio.getExpectedTwilioSignature(signedWith, signedUrl, {});
  await call(`${url}/stream`, { headers: { host: PUBLIC_HOST, "x-twilio-signature": signature } });
  const own = (backend) => backend.url.replace("ws", "wss");
  return {
    primary: await primary.peer(),
    shadow: await shadow.peer(),
    primaryUrl: `${own(primary)}/stream`,
    shadowUrl: `${own(shadow)}/`,
  };
}

test("a primary that builds the URL from its request finds the signature valid, and a shadow gets one of its own", async () => {
  const { primary, shadow, shadowUrl } = await dialled({});
  expect(isValid(primary, TOKEN, `wss://${primary.request.headers.host}${primary.request.url}`)).toBe(true);
  expect(isValid(shadow, "candidate-token", shadowUrl)).toBe(true);
});

test.each(["/stream", "/stream/", ":443/stream"])(
  "with the token, a call signed for %s is signed again for the primary's own URL",
  async (rest) => {
    const { primary, primaryUrl } = await dialled({ twilioAuthToken: TOKEN, signedUrl: `wss://${PUBLIC_HOST}${rest}` });
    expect(isValid(primary, TOKEN, primaryUrl)).toBe(true);
  },
);

test("a call with a wrong signature is not made valid", async () => {
  const { primary, primaryUrl } = await dialled({ twilioAuthToken: TOKEN, signedWith: "another-token" });
  expect(isValid(primary, TOKEN, primaryUrl)).toBe(false);
});
