// UDP sockets, and the path to one remote address, which is never sent more than it has earned until it is validated.
import { createSocket, type RemoteInfo, type Socket } from "node:dgram";
import { isIPv6 } from "node:net";
import type { Address } from "../units.ts";

const MAX_HELD = 32;

export function udpSocket(host: string, onMessage: (bytes: Buffer, from: RemoteInfo) => void): Socket {
  const family = isIPv6(host) ? 6 : 4;
  // Every address here is already numeric, and the default look-up would put off each send to the next tick.
  const lookup = (address: string, _: unknown, done: (error: null, address: string, family: number) => void): void =>
    done(null, address, family);
  return createSocket({ type: `udp${family}`, ipv6Only: family === 6, lookup }, onMessage);
}

export const pathKey = (host: string, port: number): string => `${port} ${host}`;

export class Path {
  readonly address: Address;
  readonly #socket: Socket;
  /** The bytes that may still be sent. Infinite once the peer has shown that it receives at this address. */
  credit: number;
  readonly #held: Uint8Array[] = [];

  constructor(socket: Socket, address: Address, credit: number) {
    this.#socket = socket;
    this.address = address;
    this.credit = credit;
  }

  get validated(): boolean {
    return this.credit === Infinity;
  }

  /** Sends now or never, leaving at least `reserveBytes` of credit. */
  trySend(bytes: Uint8Array, reserveBytes = 0): boolean {
    if (this.credit < bytes.length + reserveBytes) return false;
    this.credit -= bytes.length;
    this.#socket.send(bytes, this.address.port, this.address.host);
    return true;
  }

  /** Sends in order, as soon as there is credit. */
  send(bytes: Uint8Array): void {
    if (this.#held.length < MAX_HELD) this.#held.push(bytes);
    this.flush();
  }

  flush(): void {
    while (this.#held[0] && this.trySend(this.#held[0])) this.#held.shift();
  }

  validate(): void {
    this.credit = Infinity;
    this.flush();
  }
}
