// The media loop's end of the secure thread, where DTLS and SCTP run so that no handshake or message delays audio.
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { entryPath } from "../entry.ts";
import { messageOf } from "../errors.ts";
import { identity } from "./identity.ts";
import type { Command, Notice } from "./secure-messages.ts";

/** Datagrams are dropped, as by a full socket, while the thread has this many commands waiting. */
const MAX_WAITING = 4096;

const listeners = new Map<number, (notice: Notice) => void>();
let lastId = 0;
let thread: { worker: Worker; waiting: Int32Array; ready: Promise<unknown> } | undefined;

function deliver(id: number, notice: Notice): void {
  const listener = listeners.get(id);
  if (notice.type === "closed") listeners.delete(id);
  listener?.(notice);
}

function startThread(): NonNullable<typeof thread> {
  const waiting = new Int32Array(new SharedArrayBuffer(4));
  const workerData = { certificate: identity.certificate, waiting };
  const worker = new Worker(entryPath("media/webrtc/secure-thread"), { workerData, execArgv: [] });
  worker.on("message", (message: "ready" | [number, Notice]) =>
    message === "ready" ? worker.unref() : deliver(...message),
  );
  worker.on("error", (error) => {
    thread = undefined;
    for (const id of Array.from(listeners.keys()))
      deliver(id, { type: "closed", reason: "failed", detail: messageOf(error) });
  });
  return { worker, waiting, ready: once(worker, "message") };
}

/** A process has one thread, which takes a moment to load. Waiting for it keeps that out of a call's setup. */
export async function secureThreadReady(): Promise<void> {
  await (thread ??= startThread()).ready;
}

export type SecureLink = (command: Command) => void;

/** The last notice is always `closed`. */
export function openSecureLink(listener: (notice: Notice) => void): SecureLink {
  const id = ++lastId;
  const { worker, waiting } = (thread ??= startThread());
  listeners.set(id, listener);
  return (command) => {
    if (command.type === "datagram" && Atomics.load(waiting, 0) >= MAX_WAITING) return;
    Atomics.add(waiting, 0, 1);
    worker.postMessage([id, command]);
  };
}
