// Finds the addresses that callers should send media to. It asks a STUN server only if the settings name one.
import type { Socket } from "node:dgram";
import { lookup } from "node:dns/promises";
import { isIP } from "node:net";
import { networkInterfaces } from "node:os";
import { InputError, messageOf } from "../errors.ts";
import { formatAddress, WILDCARD, type Address } from "../units.ts";
import type { WebRtcSettings } from "./settings.ts";
import { newRequest, readStun } from "./stun.ts";

const RETRY_MS = 500;
const TRIES = 6;

async function askStun(socket: Socket, server: Address): Promise<Address> {
  const { address } = await lookup(server.host, socket.address().family === "IPv6" ? 6 : 4);
  const request = newRequest();
  return new Promise((resolve, reject) => {
    let tries = 0;
    const stop = (): void => void (clearInterval(timer), socket.off("message", onMessage));
    const onMessage = (bytes: Buffer): void => {
      const response = readStun(bytes);
      const mapped =
        response?.transactionIdHex === request.transactionIdHex && response.getAttributeValue("XOR-MAPPED-ADDRESS");
      if (!mapped) return;
      stop();
      resolve({ host: mapped[0], port: mapped[1] });
    };
    const ask = (): void => {
      if (tries++ < TRIES) return socket.send(request.bytes, server.port, address);
      stop();
      reject(new Error("it did not reply"));
    };
    const timer = setInterval(ask, RETRY_MS);
    socket.on("message", onMessage);
    ask();
  });
}

export async function publicAddresses(socket: Socket, { publicAddress, stun }: WebRtcSettings): Promise<Address[]> {
  const { address: host, port, family } = socket.address();
  if (publicAddress && `IPv${isIP(publicAddress)}` !== family) {
    const problem = `webrtc.listen takes only ${family}, so nothing sent to webrtc.publicAddress would arrive`;
    throw new InputError("webrtc_listen_failed", `${problem}. Make both IPv4, or both IPv6.`);
  }
  if (publicAddress) return [{ host: publicAddress, port }];
  if (stun) {
    try {
      return [await askStun(socket, stun)];
    } catch (error) {
      const problem = `The STUN server ${formatAddress(stun)} gave no address: ${messageOf(error)}`;
      throw new InputError("stun_failed", `${problem}. Check webrtc.stun, or set webrtc.publicAddress instead.`);
    }
  }
  if (!WILDCARD.test(host)) return [{ host, port }];
  return Object.values(networkInterfaces())
    .flatMap((addresses) => addresses ?? [])
    .filter((own) => own.family === family && !own.scopeid)
    .sort((a, b) => Number(a.internal) - Number(b.internal))
    .map((own) => ({ host: own.address, port }));
}
