// The pipeline's plain HTTP: its config and metrics beside the sessions, and the control endpoint on a port of its own.
import { once } from "node:events";
import type { IncomingMessage, RequestListener, Server, ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { Registry } from "prom-client";
import { z } from "zod";
import { InputError, messageOf } from "../media/errors.ts";
import { formatAddress, type Address } from "../media/units.ts";
import { faults, type FaultSet } from "./faults.ts";
import type { Gauges } from "./metrics.ts";
import type { Pool } from "./pool.ts";

const MAX_BODY_BYTES = 65_536;

/** Resolves to HOST:PORT, with the port that was taken. */
export async function listen(server: Server, address: Address): Promise<string> {
  try {
    await once(server.listen(address), "listening");
  } catch (cause) {
    const message = `Cannot listen on ${formatAddress(address)} (${messageOf(cause)}). Choose another address.`;
    throw new InputError("cannot_listen", message, { cause });
  }
  return formatAddress({ host: address.host, port: (server.address() as AddressInfo).port });
}

function reply(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

const routeOf = ({ method, url = "" }: IncomingMessage): string => `${method} ${url.split("?")[0]}`;

export function publicRoutes(pool: Pool, gauges: Gauges): RequestListener {
  // Watching the process costs a little, so it begins with the first scrape.
  let registry: Promise<Registry> | undefined;
  async function sendMetrics(response: ServerResponse): Promise<void> {
    const metrics = await (registry ??= import("./metrics.ts").then(({ pipelineMetrics }) => pipelineMetrics(gauges)));
    response.setHeader("content-type", metrics.contentType).end(await metrics.metrics());
  }

  return (request, response) => {
    const running = pool.instances.filter((each) => !pool.isDead(each));
    const route = routeOf(request);
    if (route === "GET /metrics") return void sendMetrics(response).catch(() => response.destroy());
    if (route === "GET /healthz") return reply(response, running.length > 0 ? 200 : 503, { engines: running.length });
    if (route !== "GET /config")
      return reply(response, 404, { error: "Use a WebSocket, GET /config, GET /metrics or GET /healthz." });
    reply(response, 200, { engines: Object.fromEntries(running.map((each) => [each.name, pool.configOf(each)])) });
  };
}

/** Every change is a PUT, which a web page of another origin cannot send. */
export function controlRoutes(pool: Pool, faultSet: FaultSet): RequestListener {
  async function handle(request: IncomingMessage): Promise<[status: number, body: unknown]> {
    const route = routeOf(request);
    if (route === "GET /engines") {
      return [200, pool.instances.map(({ name, seats, draining }) => ({ name, sessions: seats, draining }))];
    }
    const drained = /^PUT \/engines\/([^/]+)\/drain$/.exec(route)?.[1];
    if (drained) return pool.drain(drained) ? [200, {}] : [404, { error: "No such engine. See GET /engines." }];
    if (route !== "PUT /faults") return [404, { error: "Use PUT /faults, GET /engines or PUT /engines/NAME/drain." }];
    if (!(Number(request.headers["content-length"]) <= MAX_BODY_BYTES)) {
      return [413, { error: `Send a Content-Length of at most ${MAX_BODY_BYTES}.` }];
    }
    const parsed = faults.safeParse(await json(request));
    if (!parsed.success) return [400, { error: z.prettifyError(parsed.error) }];
    faultSet.list = parsed.data;
    return [200, { faults: parsed.data.length }];
  }

  return (request, response) =>
    handle(request).then(
      ([status, body]) => reply(response, status, body),
      (error: unknown) => reply(response, 400, { error: `Send a JSON array of faults: ${messageOf(error)}` }),
    );
}
