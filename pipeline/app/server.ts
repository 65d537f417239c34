// The application server's process. Tools, delegation, transcripts and saved state live here, away from the media loop.
import { InputError, messageOf } from "../../media/errors.ts";
import type { CallOptions, SavedCall } from "./call.ts";
import { serveParent } from "./child.ts";
import { endpointModel } from "./endpoint.ts";
import { loadApplication } from "./load-application.ts";
import type { Notice, Request } from "./protocol.ts";
import { builtInResponder } from "./responder.ts";
import { SavedCalls } from "./saved-calls.ts";
import { ServedCall } from "./served-call.ts";
import type { AppSettings } from "./settings.ts";

const EXPIRE_EVERY_MS = 10_000;

const calls = new Map<number, ServedCall>();
/** By call id: the newest opening. One that a reconnect has replaced may no longer save. */
const owners = new Map<string, number>();
const closing = new Set<Promise<void>>();

/** Requests that arrive while the application loads wait here, in order. */
const early: Request[] = [];
let serve: (request: Request) => unknown = (request) => early.push(request);

const send = serveParent<Request, Notice>(
  (request) => (request.type === "start" ? start(request.settings) : serve(request)),
  async () => {
    for (const handle of calls.keys()) close(handle);
    await Promise.all(closing);
  },
);

function warn(message: string): void {
  send({ type: "warning", message });
}

function close(handle: number): void {
  const delivered = calls.get(handle)!.close();
  calls.delete(handle);
  for (const [id, owner] of owners) if (owner === handle) owners.delete(id);
  closing.add(delivered);
  void delivered.then(() => closing.delete(delivered));
}

async function start(settings: AppSettings): Promise<void> {
  try {
    serve = await prepare(settings);
  } catch (error) {
    return send({
      type: "refused",
      code: error instanceof InputError ? error.code : "app_start",
      message: messageOf(error),
    });
  }
  send({ type: "ready" });
  for (const request of early.splice(0)) serve(request);
}

async function prepare(settings: AppSettings): Promise<(request: Request) => void> {
  const application = await loadApplication(settings);
  const { endpoint } = settings.delegation;
  const openModel = endpoint ? endpointModel(endpoint) : builtInResponder(application.tools);
  const saved = new SavedCalls(settings);
  setInterval(() => saved.expire(), EXPIRE_EVERY_MS);

  function open(handle: number, options: CallOptions): void {
    const save = (state: SavedCall): void => {
      try {
        if (owners.get(options.id) === handle) saved.save(options.id, state);
      } catch (error) {
        warn(`could not save a call: ${messageOf(error)}`);
      }
    };
    if (!options.shadow) owners.set(options.id, handle);
    const host = { settings, application, openModel, save, warn, reply: send };
    calls.set(handle, new ServedCall({ ...host, emit: (event) => send({ ...event, call: handle }) }, options));
  }

  return (request) => {
    if (request.type === "ping") send({ type: "pong" });
    else if (request.type === "load") send({ type: "reply", id: request.id, value: saved.load(request.callId) });
    else if (request.type === "open") open(request.call, request.options);
    else if (request.type === "close") close(request.call);
    else if (request.type !== "start") calls.get(request.call)?.handle(request);
  };
}
