// The least that k6 can do for the same traffic: 50 sockets on one timer for each virtual user, messages made
// beforehand, and nothing parsed or measured.
import { WebSocket } from "k6/experimental/websockets";

const plan = JSON.parse(open("./plan.json"));
const SOCKETS = 50;
const frames = plan.utterances.flat();

export const options = {
  scenarios: { bare: { executor: "per-vu-iterations", vus: plan.peakSessions / SOCKETS, iterations: 1 } },
  systemTags: [],
};

export default function () {
  const open = [];
  for (let each = 0; each < SOCKETS; each++) {
    const socket = new WebSocket(plan.url + plan.defaultPath);
    socket.onopen = () => open.push(socket);
    socket.onmessage = () => {};
  }
  const startMs = Date.now();
  function tick(count) {
    if (20 * count > plan.durationMs) return open.forEach((socket) => socket.close());
    for (const socket of open) socket.send(frames[count % frames.length]);
    setTimeout(() => tick(count + 1), startMs + 20 * (count + 1) - Date.now());
  }
  tick(0);
}
