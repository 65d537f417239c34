// The admin HTTP server: a table of routes behind a token. Handlers live in files of their own, beside this one.
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { isIP, type AddressInfo } from "node:net";
import { unescape } from "node:querystring";
import { text as readText } from "node:stream/consumers";
import type { z } from "zod";
import { InputError } from "../../media/errors.ts";
import { parseObject } from "../../media/json.ts";
import { formatAddress } from "../../media/units.ts";
import type { Logger } from "../../telemetry/log.ts";
import { problemsOf, wording } from "../config/problems.ts";
import { formatPath } from "../config/source.ts";
import type { AdminSettings } from "./settings.ts";
import { tokenChecker } from "./tokens.ts";

export interface AdminRequest {
  /** The parts of the path that the route names with a colon. */
  params: Record<string, string>;
  query: URLSearchParams;
  /** The JSON body, checked. An empty body reads as `{}`. */
  body<Schema extends z.ZodType>(schema: Schema): z.output<Schema>;
  /** Who the client says it acts for, after its token's name. */
  actor: string;
  /** Aborted once the client has left. */
  signal: AbortSignal;
}

export interface AdminRoute {
  method: "GET" | "POST";
  /** Such as `/api/launches/:shadow`. */
  path: string;
  /** Needs no token. */
  open?: boolean;
  /** A POST that changes nothing, so a viewer may send it. */
  readOnly?: boolean;
  /** Returns a `Reply`, or a value to send as JSON. An `InputError` becomes a 400. */
  handle(request: AdminRequest): unknown;
}

export class Reply {
  readonly status: number;
  readonly type: string;
  readonly body: string | Uint8Array;
  readonly headers: Record<string, string>;

  constructor(status: number, type: string, body: string | Uint8Array, headers: Record<string, string> = {}) {
    this.headers = headers;
    this.status = status;
    this.type = type;
    this.body = body;
  }

  static json(status: number, value: unknown): Reply {
    return new Reply(status, "application/json", `${JSON.stringify(value ?? {})}\n`);
  }

  static error(status: number, code: string, message: string): Reply {
    return Reply.json(status, { error: { code, message } });
  }
}

const MAX_BODY_BYTES = 1 << 20;
const MAX_ACTOR_LENGTH = 100;

export class AdminServer {
  readonly #server = createServer({ requestTimeout: 30_000 }, (request, response) => this.#serve(request, response));
  readonly #routes: AdminRoute[] = [];
  readonly #settings: AdminSettings;
  readonly #holderOf: ReturnType<typeof tokenChecker>;
  readonly #log: Logger;
  #ready = false;
  #onLoopback = true;

  constructor(settings: AdminSettings, token: string, log: Logger) {
    this.#settings = settings;
    this.#holderOf = tokenChecker(token, settings.tokens);
    this.#log = log;
  }

  add(...routes: AdminRoute[]): void {
    this.#routes.push(...routes);
  }

  /** Until this is called, a path with no route may yet get one, and answers 503. */
  ready(): void {
    this.#ready = true;
  }

  /** Resolves to the URL at which this machine reaches the server. */
  async listen(): Promise<string> {
    await once(this.#server.listen(this.#settings.listen), "listening");
    this.#server.on("error", (error) => this.#log.error({ err: error }, "the admin API could not accept a connection"));
    const { address, port } = this.#server.address() as AddressInfo;
    this.#onLoopback = address === "::1" || address.startsWith("127.");
    return `http://${formatAddress({ host: { "0.0.0.0": "127.0.0.1", "::": "::1" }[address] ?? address, port })}`;
  }

  async close(): Promise<void> {
    const closed = new Promise((done) => this.#server.close(done));
    this.#server.closeAllConnections();
    await closed;
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const left = new AbortController();
    response.on("close", () => left.abort());
    const reply = await this.#answer(request, left.signal).catch((error: unknown) => {
      if (error instanceof InputError) return Reply.error(400, error.code, error.message);
      if (!left.signal.aborted) this.#log.error({ err: error }, "an admin request failed");
      return Reply.error(500, "internal", "the request failed. The log of `understudy serve` has the cause.");
    });
    response.writeHead(reply.status, {
      "content-type": reply.type,
      "cache-control": "no-store",
      "x-content-type-options": "nosniff",
      ...reply.headers,
      ...(reply.status === 401 && { "www-authenticate": "Bearer" }),
    });
    response.end(reply.body);
  }

  async #answer(request: IncomingMessage, signal: AbortSignal): Promise<Reply> {
    const { host = "localhost", origin, authorization = "" } = request.headers;
    const url = URL.parse(`http://${host}${request.url}`);
    if (!url) return Reply.error(400, "bad_request", "the Host header and the path do not make a URL.");
    if (!this.#answersTo(url.hostname)) {
      return Reply.error(403, "foreign_host", "this host name is not in `admin.hosts`. Add it, or use the IP address.");
    }
    if (origin !== undefined && URL.parse(origin)?.host !== url.host) {
      return Reply.error(403, "foreign_origin", "pages from other origins may not call the admin API.");
    }

    const here = this.#routes.filter(({ path }) => matchPath(path, url.pathname));
    const route = here.find(({ method }) => method === (request.method === "HEAD" ? "GET" : request.method));
    if (!here[0] && !this.#ready)
      return Reply.error(503, "starting", "`understudy serve` is still starting. Try again.");
    const holder = this.#holderOf(authorization);
    if (!route?.open && !holder) {
      const fix = "Send `authorization: Bearer TOKEN`, or set UNDERSTUDY_TOKEN, from admin.token in the data folder.";
      return Reply.error(401, "bad_token", `the admin token is missing or wrong. ${fix}`);
    }
    if (!route) {
      if (here[0])
        return Reply.error(405, "bad_method", `this path takes ${here.map((it) => it.method).join(" or ")}.`);
      return Reply.error(404, "not_found", "the admin API has no such path. See docs/admin-api.md.");
    }

    if (holder?.role === "viewer" && route.method === "POST" && !route.readOnly) {
      return Reply.error(403, "read_only", "this token may only read. Use an operator's token.");
    }
    if (request.headers["transfer-encoding"]) return Reply.error(411, "no_length", "send a content-length.");
    if (Number(request.headers["content-length"]) > MAX_BODY_BYTES) {
      return Reply.error(413, "too_large", `a request body may hold ${MAX_BODY_BYTES} bytes.`);
    }
    const text = await readText(request);
    const actor = unescape(String(request.headers["x-understudy-actor"] ?? "api")).slice(0, MAX_ACTOR_LENGTH);
    const result = await route.handle({
      params: matchPath(route.path, url.pathname)!,
      query: url.searchParams,
      body: (schema) => checkBody(text, schema),
      actor: holder?.name ? `${holder.name}: ${actor}` : actor,
      signal,
    });
    return result instanceof Reply ? result : Reply.json(200, result);
  }

  /** A web page can point its own name at 127.0.0.1, so a server on loopback takes no name that it was not given. */
  #answersTo(name: string): boolean {
    const { hosts, listen } = this.#settings;
    if (name === "localhost" || name === listen.host || name.startsWith("[") || isIP(name)) return true;
    return hosts ? hosts.includes(name) : !this.#onLoopback;
  }
}

function matchPath(pattern: string, path: string): Record<string, string> | undefined {
  const wanted = pattern.split("/");
  const given = path.split("/");
  if (wanted.length !== given.length) return undefined;
  const params: Record<string, string> = {};
  for (const [index, part] of wanted.entries()) {
    if (part.startsWith(":")) params[part.slice(1)] = unescape(given[index]!);
    else if (part !== given[index]) return undefined;
  }
  return params;
}

function checkBody<Schema extends z.ZodType>(text: string, schema: Schema): z.output<Schema> {
  const body = parseObject(text || "{}");
  if (!body) throw new InputError("bad_body", "the request body must be one JSON object.");
  const result = schema.safeParse(body, { error: wording });
  if (result.success) return result.data;
  const problems = problemsOf(result.error.issues, schema, body);
  throw new InputError("bad_body", problems.map((it) => `${formatPath(it.path) || "body"}: ${it.text}`).join("\n"));
}
