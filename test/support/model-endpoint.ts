// A loopback stand-in for one worker of an OpenAI-compatible API, with a simulated prompt cache.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

export type MockAnswer = { text: string } | { tool: string; args: string } | { status: number } | "hang" | "cut";

export async function mockModel(answer: (body: any) => MockAnswer, cost = { prefillMsPerToken: 0, inferenceMs: 0 }) {
  const requests: { body: any; headers: any; url: string; cachedChars: number }[] = [];
  const cache: string[] = [];

  const server = createServer(async (request, response) => {
    const body: any = await json(request);
    const prompt = JSON.stringify([body.tools, body.messages]);
    const cachedChars = Math.max(0, ...cache.map((known) => sharedLength(known, prompt)));
    requests.push({ body, headers: request.headers, url: request.url!, cachedChars });
    const reply = answer(body);
    if (reply === "hang") return;
    if (reply !== "cut" && "status" in reply) return void response.writeHead(reply.status).end("{}");

    response.writeHead(200, { "content-type": "text/event-stream" });
    const send = (delta: object, finish_reason: string | null = null) =>
      response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`);
    send({ role: "assistant", content: "" });
    await sleep(((prompt.length - cachedChars) / 4) * cost.prefillMsPerToken);
    cache.push(prompt);
    if (reply === "cut") {
      send({ content: "Half an" });
      return void response.end();
    }

    const toolCall = (fields: object) => ({ tool_calls: [{ index: 0, ...fields }] });
    const [first, second] =
      "text" in reply
        ? [{ content: reply.text.slice(0, 2) }, { content: reply.text.slice(2) }]
        : [
            toolCall({
              id: "call_a",
              type: "function",
              function: { name: reply.tool, arguments: reply.args.slice(0, 2) },
            }),
            toolCall({ function: { arguments: reply.args.slice(2) } }),
          ];
    send(first!);
    await sleep(cost.inferenceMs);
    send(second!);
    send({}, "text" in reply ? "stop" : "tool_calls");
    response.end("data: [DONE]\n\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    requests,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}

function sharedLength(a: string, b: string) {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}
