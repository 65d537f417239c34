// Starts the admin server as the one owner of a data folder.
import { randomUUID } from "node:crypto";
import { InputError, messageOf } from "../../media/errors.ts";
import { formatAddress, type Address } from "../../media/units.ts";
import type { DataFolder, Running } from "../data-folder.ts";
import { AdminClient } from "./client.ts";
import type { AdminServer } from "./server.ts";

const PROBE_MS = 2000;

/** Resolves to the server's URL, and to the function that gives the folder up. */
export async function claimFolder(
  folder: DataFolder,
  server: AdminServer,
  listen: Address,
): Promise<{ url: string; release(): void }> {
  const earlier = folder.running();
  if (earlier && (await isAlive(earlier))) throw folder.inUse();
  folder.release(earlier?.instance);

  const instance = randomUUID();
  server.add({ method: "GET", path: "/healthz", open: true, handle: () => ({ ok: true, instance }) });
  const url = await server.listen().catch((error) => Promise.reject(listenError(error, listen)));
  folder.claim({ instance, pid: process.pid, adminUrl: url });
  return { url, release: () => folder.release(instance) };
}

/** A process id alone would not do: ids are reused, and in a container the next `serve` gets the same one. */
async function isAlive({ adminUrl, instance, pid }: Running): Promise<boolean> {
  try {
    return (await new AdminClient(adminUrl, "").get<{ instance: string }>("/healthz", PROBE_MS)).instance === instance;
  } catch (error) {
    // One that holds the port and says nothing is stopped or stuck, and may yet wake. If its process is gone, the
    // silence is another program's, or that of a starved machine.
    return error instanceof InputError && error.code === "admin_silent" && pid !== process.pid && exists(pid);
  }
}

function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== "ESRCH";
  }
}

const FIXES: Record<string, string> = {
  EADDRINUSE: "the port is in use. Stop what holds it, or choose another port",
  EACCES: "this user may not use that port. Choose one above 1023",
  EADDRNOTAVAIL: "this machine has no such address. Use 127.0.0.1, or 0.0.0.0 for all",
};

function listenError(cause: unknown, address: Address): InputError {
  const why = FIXES[(cause as NodeJS.ErrnoException).code ?? ""] ?? messageOf(cause);
  return new InputError("cannot_listen", `cannot listen on ${formatAddress(address)} (\`admin.listen\`): ${why}.`, {
    cause,
  });
}
