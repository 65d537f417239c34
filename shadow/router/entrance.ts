// How a way in other than the WebSocket relay, such as a tap, hands its sessions to the router.
import type { IncomingMessage, ServerResponse } from "node:http";
import type { LoadedConfig, Services } from "./context.ts";
import type { Arrival } from "./identity.ts";
import type { Observer } from "./observer.ts";
import type { Upgrade } from "./session.ts";

/** A session of any kind. It tells its observer what happens, and the router does the rest. */
export interface OwnedSession {
  readonly id: string;
  readonly route: string;
  readonly observer: Observer;
  /** The call is in progress. */
  readonly live: boolean;
  /** Nothing of the session is left open, so the router lets go of it. */
  readonly over: boolean;
  /** About four times a second. It must tick the observer. */
  tick(nowMs: number): void;
  shutDown(): void;
}

export type Routed = Pick<Arrival, "config" | "route" | "request">;

/** What the router lends to an entrance. */
export interface Host {
  readonly services: Services;
  config(): LoadedConfig;
  adopt<Owned extends OwnedSession>(
    known: Omit<Arrival, "session" | "at" | "startMs">,
    make: (arrival: Arrival) => Owned,
  ): Owned;
}

/** It is offered each request to the router's port before the primary is, and returns whether it took it. */
export interface Entrance {
  request?(routed: Routed, message: IncomingMessage, response: ServerResponse): boolean;
  upgrade?(routed: Routed, upgrade: Upgrade): boolean;
  /** No more sessions may begin. */
  close?(): void;
}
