// The peer that teams write: a tee on `ws` that parses each message. It does without compression and UTF-8 checks,
// and uses the native masking add-on unless told not to. Given a folder, it also measures and stores.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { createSecureContext } from "node:tls";
import { WebSocket, WebSocketServer } from "ws";

const { port, primary, shadow, folder, tls } = JSON.parse(process.argv[2]);
const measuring = folder && (await import("./obvious-measuring.js")).start(folder);
const pair = tls && { cert: readFileSync(tls.certFile), key: readFileSync(tls.keyFile) };
const options = { perMessageDeflate: false, skipUTF8Validation: true };
const secureContext = pair && createSecureContext({ ca: pair.cert });
const TEXT = { binary: false };

function connect(url, headers) {
  const socket = new WebSocket(url, { ...options, headers, secureContext }).on("error", () => socket.terminate());
  const early = [];
  socket.on("open", () => early.splice(0).forEach((data) => socket.send(data, TEXT)));
  return {
    socket,
    send: (data) => (socket.readyState === WebSocket.OPEN ? socket.send(data, TEXT) : early.push(data)),
  };
}

const server = pair ? createSecureServer(pair) : createServer();
new WebSocketServer({ ...options, server }).on("connection", (caller, { url, headers }) => {
  const legs = [primary, shadow].map((origin) => connect(origin + url, { "x-index": headers["x-index"] }));
  const meter = measuring && measuring.session(headers);
  caller.on("message", (data) => {
    const readMs = meter && performance.now();
    legs[0].send(data);
    const event = JSON.parse(data);
    if (event.type !== "response.item.create") legs[1].send(data);
    meter?.fromCaller(event, readMs);
  });
  legs.forEach(({ socket }, index) =>
    socket.on("message", (data) => {
      const readMs = meter && performance.now();
      if (index === 0) caller.send(data, TEXT);
      const event = JSON.parse(data);
      if (event.type === "error") console.error(event);
      meter?.fromLeg(index, event, readMs);
    }),
  );
  caller.on("error", () => caller.terminate());
  caller.on("close", () => {
    for (const { socket } of legs) socket.terminate();
    meter?.end();
  });
});
server.listen(port, "127.0.0.1");
