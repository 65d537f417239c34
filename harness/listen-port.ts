// Makes sure of the callers' port before any worker binds it, taking it over from workers that outlived a crash.
import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { InputError, messageOf } from "../media/errors.ts";
import { formatAddress, type Address } from "../media/units.ts";

const TAKEOVER_WAIT_MS = 3000;

/** Writes this process's id to `ownerFile`, which tells such workers to let go. Port 0 becomes a free port. */
export async function claimPort(address: Address, ownerFile: string): Promise<Address> {
  const untilMs = performance.now() + (existsSync(ownerFile) ? TAKEOVER_WAIT_MS : 0);
  writeFileSync(ownerFile, String(process.pid));
  for (;;) {
    const probe = createServer((socket) => socket.destroy());
    try {
      await once(probe.listen({ ...address, exclusive: true }), "listening");
      const { port } = probe.address() as AddressInfo;
      await once(probe.close(), "close");
      return { host: address.host, port };
    } catch (error) {
      const inUse = (error as NodeJS.ErrnoException).code === "EADDRINUSE";
      if (!inUse || performance.now() > untilMs) {
        const cause = inUse ? "the port is in use" : messageOf(error);
        throw new InputError(
          "cannot_listen",
          `cannot listen on ${formatAddress(address)}: ${cause}. Change \`listen\`.`,
        );
      }
      await sleep(25);
    }
  }
}
