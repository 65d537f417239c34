// A simulated network on loopback: a UDP relay in front of one port, which gives each caller an address as a NAT does.
import { createSocket } from "node:dgram";
import { once } from "node:events";

/** `fate(bytes, "up" | "down")` gives a packet's delay in milliseconds, or nothing to lose it. It can be replaced. */
export async function udpRelay(serverPort: number, fate: (bytes: Buffer, way: string) => number | undefined = () => 0) {
  const outsides = new Map();
  const timers = new Set<NodeJS.Timeout>();
  const carry = (bytes, way, send) => {
    const delayMs = relay.fate(bytes, way);
    if (delayMs === undefined) return;
    if (delayMs === 0) return send();
    const timer = setTimeout(() => (timers.delete(timer), send()), delayMs);
    timers.add(timer);
  };
  const outsideOf = ({ address, port }) => {
    const key = `${address} ${port}`;
    const back = (bytes) => carry(bytes, "down", () => inside.send(bytes, port, address));
    if (!outsides.has(key)) outsides.set(key, createSocket("udp4", back).bind(0, "127.0.0.1"));
    return outsides.get(key);
  };
  const inside = createSocket("udp4", (bytes, from) =>
    carry(bytes, "up", () => outsideOf(from).send(bytes, serverPort, "127.0.0.1")),
  );
  await once(inside.bind(0, "127.0.0.1"), "listening");
  const relay = {
    fate,
    /** Points an answer at the relay. */
    reroute: (sdp: string) => sdp.replaceAll(` ${serverPort} typ host`, ` ${inside.address().port} typ host`),
    /** Gives every caller a new port without telling it. The old ones go dead. */
    rebind() {
      for (const socket of outsides.values()) socket.close();
      outsides.clear();
    },
    close() {
      for (const timer of timers) clearTimeout(timer);
      relay.rebind();
      inside.close();
    },
  };
  return relay;
}
