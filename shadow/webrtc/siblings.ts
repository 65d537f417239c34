// Hands a signalling request to the worker that holds its call or its ticket. Each worker listens on a socket named
// for its UDP port, in a private folder, so the main process has no part in it.
import { once } from "node:events";
import { rmSync } from "node:fs";
import { connect, createServer, type Server, type Socket } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { deserialize, serialize } from "node:v8";

const WAIT_MS = 60_000;

async function read<Value>(socket: Socket): Promise<Value> {
  socket.setTimeout(WAIT_MS, () => socket.destroy()).on("error", () => socket.destroy());
  return deserialize(await buffer(socket.iterator({ destroyOnReturn: false })));
}

export async function serveSiblings<Job, Result>(
  folder: string,
  port: number,
  handle: (job: Job) => Promise<Result>,
): Promise<Server> {
  const path = join(folder, String(port));
  // A worker that was killed has left its socket behind.
  rmSync(path, { force: true });
  const server = createServer({ allowHalfOpen: true }, (socket) =>
    read<Job>(socket)
      .then(handle)
      .then(
        (result) => socket.end(serialize(result)),
        () => socket.destroy(),
      ),
  );
  await once(server.listen({ path, exclusive: true }), "listening");
  return server;
}

/** Absent if no worker has that port, or if it died. */
export function askSibling<Result>(folder: string, port: number, job: unknown): Promise<Result | undefined> {
  return read<Result>(connect(join(folder, String(port))).end(serialize(job))).catch(() => undefined);
}
