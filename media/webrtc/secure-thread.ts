// The entry of the secure thread: hands each command to its connection.
import { parentPort, workerData } from "node:worker_threads";
import { DtlsConnection } from "./dtls.ts";
import type { Certificate } from "./identity.ts";
import { asBuffer, type Command, type Notice } from "./secure-messages.ts";

const { certificate, waiting } = workerData as { certificate: Certificate; waiting: Int32Array };
const connections = new Map<number, DtlsConnection>();

// werift leaves some promises and timers unwatched. One that fails concerns one connection, perhaps a shadow's, and
// must not end the others.
process.on("uncaughtException", (error) => process.emitWarning(`A WebRTC connection hit a fault: ${error}`));

parentPort!.on("message", ([id, command]: [number, Command]) => {
  Atomics.sub(waiting, 0, 1);
  const connection = connections.get(id);
  const notify = (notice: Notice): void => {
    if (notice.type === "closed") connections.delete(id);
    parentPort!.postMessage([id, notice]);
  };
  try {
    if (command.type === "open")
      connections.set(id, new DtlsConnection(command.terms, command.label, certificate, notify));
    else if (command.type === "datagram") connection?.receive(asBuffer(command.bytes), command.signed);
    else if (command.type === "message") connection?.send(command.data);
    else void connection?.close();
  } catch (error) {
    if (connection) connection.fail(error);
    else notify({ type: "closed", reason: "failed", detail: String(error) });
  }
});
parentPort!.postMessage("ready");
