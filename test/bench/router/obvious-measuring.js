// The same measuring as the router's, done the obvious way: audio decoded with Buffer.from, a prom-client histogram
// observed for each value, and a JSON row for each frame inserted into chdb once a second. It uses the router's own
// meters, which favours it.
import { randomBytes } from "node:crypto";
import { Session } from "chdb";
import { Histogram } from "prom-client";
import { PCM_24K } from "../../../dist/media/audio/format.js";
import { SessionMeter } from "../../../dist/telemetry/meters/session.js";
import { meterSettings } from "../../../dist/telemetry/meters/settings.js";
import { FRAME_BUCKETS, LEG_LABELS } from "../../../dist/telemetry/metrics/catalogue.js";
import { FRAME_COLUMNS } from "../../../dist/telemetry/records.js";

export function start(folder) {
  const metrics = [...new Set([...FRAME_COLUMNS.in.slice(2), ...FRAME_COLUMNS.out.slice(2)])];
  const histogram = (name) => new Histogram({ name, help: name, labelNames: LEG_LABELS, buckets: FRAME_BUCKETS });
  const histograms = Object.fromEntries(metrics.map((name) => [name, histogram(name)]));
  const database = new Session(folder);
  const columns = [
    ...LEG_LABELS.map((label) => `${label} LowCardinality(String)`),
    ...metrics.map((metric) => `${metric} Nullable(Float32)`),
  ];
  database.query(
    `CREATE TABLE frames (session String, at Float64, ${columns}) ENGINE = MergeTree ORDER BY (session, at)`,
  );
  const rows = [];
  const insert = (lines) => database.queryAsync(`INSERT INTO frames FORMAT JSONEachRow\n${lines}`);
  setInterval(() => rows.length > 0 && insert(rows.splice(0).join("\n")), 1000);

  const ignore = () => {};
  const sink = { turn: ignore, leg: ignore, session: ignore, event: ignore, evidence: ignore };
  sink.frames = ({ session, labels: all, direction, at, count, values }) => {
    const names = FRAME_COLUMNS[direction];
    const labels = Object.fromEntries(LEG_LABELS.map((label) => [label, all[label]]));
    for (let start = 0; start < count * names.length; start += names.length) {
      const row = { session, at: at + values[start], ...labels };
      for (let column = 2; column < names.length; column++) {
        if (Number.isNaN(values[start + column])) continue;
        row[names[column]] = values[start + column];
        histograms[names[column]].observe(labels, values[start + column] / 1000);
      }
      rows.push(JSON.stringify(row));
    }
  };
  return { session: (headers) => measure(headers, sink) };
}

function measure(headers, sink) {
  const now = () => performance.now();
  const [region, source] = [headers["x-client-region"], headers["x-client-source"]];
  const labels = { route: "voice", site: "default", region, source, transport: "websocket", configHash: "" };
  const session = randomBytes(8).toString("hex");
  const settings = meterSettings.parse({});
  const meter = new SessionMeter({ session, labels, callHash: "", at: Date.now(), nowMs: now(), settings, sink });
  const legs = ["primary", "next"].map((name) => meter.leg(name, { protocol: "", continuous: true, step: "" }, now()));
  const timer = setInterval(() => meter.tick(now()), 1000);
  return {
    fromCaller({ audio }, readMs) {
      const span = audio && meter.callerAudio(Buffer.from(audio, "base64"), PCM_24K, readMs);
      if (span) for (const leg of legs) leg.sent(span, now(), now() - readMs);
    },
    fromLeg(index, { type, delta }, readMs) {
      if (type === "session.started") legs[index].caughtUp(readMs);
      if (delta)
        legs[index].received(Buffer.from(delta, "base64"), PCM_24K, readMs, index ? undefined : now() - readMs);
    },
    end() {
      clearInterval(timer);
      meter.end(now());
    },
  };
}
