// Every Prometheus metric that Understudy exports. Code, dashboards and docs all take their names from here.

export interface MetricSpec {
  name: string;
  type: "counter" | "gauge" | "histogram";
  help: string;
  labels: readonly string[];
  /** Upper bounds in seconds, for a histogram. */
  buckets?: readonly number[];
}

/** A launch step and a config hash would start new series at every change, so only the store has them. */
export const LEG_LABELS = ["route", "leg", "site", "region", "source", "engine", "transport"] as const;

const SHADOW = ["route", "leg"] as const;
const HOP = ["route", "leg", "site", "region", "source", "peer"] as const;

export const FRAME_BUCKETS = [0, 0.0002, 0.001, 0.002, 0.005, 0.01, 0.02, 0.04, 0.06, 0.1, 0.15, 0.25, 0.5, 1, 2.5];
const TURN_BUCKETS = [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1, 1.25, 1.5, 2, 3, 5, 10];
const STEP_BUCKETS = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30];

const ofType =
  <Type extends MetricSpec["type"]>(type: Type) =>
  <const Labels extends readonly string[]>(name: string, help: string, labels: Labels, buckets?: number[]) => ({
    name: `understudy_${name}`,
    type,
    help,
    labels,
    buckets,
  });
const counter = ofType("counter");
const gauge = ofType("gauge");
const histogram = ofType("histogram");

export const CATALOGUE = {
  frames: counter("frames_total", "Frames of 20 ms that were measured.", [...LEG_LABELS, "direction"]),
  framesSpoiled: counter("frames_spoiled_total", "Frames that the router spoiled. No histogram includes them.", [
    ...LEG_LABELS,
    "direction",
  ]),
  uplink: histogram("uplink_seconds", "Arrival of a caller's frame after it was due.", LEG_LABELS, FRAME_BUCKETS),
  router: histogram("router_seconds", "Time that a frame spent in the router.", LEG_LABELS, FRAME_BUCKETS),
  frame: histogram("frame_seconds", "From a frame sent to the matching frame received.", LEG_LABELS, FRAME_BUCKETS),
  late: histogram("late_seconds", "Time past an audible frame's deadline; 0 if on time.", LEG_LABELS, FRAME_BUCKETS),
  stage: histogram("stage_seconds", "The parts of a frame's latency.", [...LEG_LABELS, "stage"], FRAME_BUCKETS),

  turns: counter("turns_total", "Turns, by how the leg met them.", [...LEG_LABELS, "outcome"]),
  response: histogram("response_seconds", "Time to reply, over answered turns only.", LEG_LABELS, TURN_BUCKETS),
  yield: histogram("yield_seconds", "From a barge-in to the agent falling silent.", LEG_LABELS, TURN_BUCKETS),
  setup: histogram("setup_seconds", "From connecting to a leg being ready.", LEG_LABELS, STEP_BUCKETS),
  teardown: histogram("teardown_seconds", "From a close request to the end of a leg.", LEG_LABELS, STEP_BUCKETS),
  legsEnded: counter("legs_ended_total", "Legs that ended, by cause.", [...LEG_LABELS, "end"]),
  events: counter("events_total", "Opens, tool calls, errors and other events.", [...LEG_LABELS, "kind"]),
  eventDuration: histogram(
    "event_duration_seconds",
    "Length of delegations, handoffs and compactions, and the round trip to each caller (`distance`).",
    [...LEG_LABELS, "kind"],
    STEP_BUCKETS,
  ),

  webrtcOffers: counter("webrtc_offers_total", "WebRTC calls, by whether media goes `direct` or by the `router`.", [
    "route",
    "media",
  ]),
  webrtcSetup: histogram("webrtc_setup_seconds", "The parts of a WebRTC setup.", [...HOP, "part"], STEP_BUCKETS),
  webrtcShortcuts: counter("webrtc_shortcuts_total", "Connections that used each shortcut.", [...HOP, "shortcut"]),
  rtpPackets: counter("rtp_packets_total", "Packets received, lost, sent and lost_outbound.", [...HOP, "fate"]),
  rtpJitter: histogram("rtp_jitter_seconds", "A connection's inbound jitter at its end.", HOP, FRAME_BUCKETS),
  rtpRoundTrip: histogram("rtp_round_trip_seconds", "A connection's last round trip by RTCP.", HOP, FRAME_BUCKETS),

  sessionsEnded: counter("sessions_ended_total", "Sessions that ended.", ["route", "site", "region", "source"]),
  sessionsOpen: gauge("sessions_open", "Sessions that have this leg open now.", ["route", "leg"]),
  samplingDecisions: counter("sampling_decisions_total", "Why sessions were or were not copied to a shadow.", [
    "route",
    "leg",
    "reason",
  ]),
  arrivalsRefused: counter("arrivals_refused_total", "Connections and requests refused at a limit.", ["reason"]),
  sessionsUnlabelled: counter("sessions_unlabelled_total", "Sessions that lacked a label.", ["route", "label"]),

  callers: gauge("callers_state", "1 for what `status` says of callers: ok, unknown, failing or harmed.", ["state"]),
  kills: gauge("kills_in_force", "Kill switches that are on.", []),
  share: gauge("shadow_share_ratio", "The share of sessions that a shadow is due; 0 while it is killed.", SHADOW),
  verdict: gauge("verdict_state", "1 for the judge's verdict: pass, fail or undecided.", [...SHADOW, "state"]),
  gate: gauge("gate_ratio", "A gate's margin, estimate, and low and high bounds.", [...SHADOW, "gate", "part"]),
  launchPhase: gauge("launch_phase", "1 for the phase that a launch is in.", [...SHADOW, "phase"]),
  launchStep: gauge("launch_step", "The step of a launch, counting from 1.", SHADOW),
  launchHolds: gauge("launch_holds", "Causes, such as drift, that keep a ramp from advancing.", SHADOW),
  launchSpent: gauge("launch_spent_seconds", "The summed length of a launch's shadow legs.", SHADOW),
  engineIsolated: gauge("engine_isolated", "1 for an engine that a launch has isolated.", [...SHADOW, "engine"]),

  configRefused: gauge("config_refused", "1 while the config file is bad and an older one is in force.", []),
  workers: gauge("workers", "Media workers that are running.", []),
  workersOverloaded: gauge("workers_overloaded", "Media workers that shed shadows.", []),
  workerCpu: counter("worker_cpu_seconds_total", "CPU time of the media workers.", []),
  workerMemory: gauge("worker_resident_bytes", "Resident memory of the media workers.", []),
  recordings: counter("recordings_total", "Sessions sampled for recording, by how that ended.", ["outcome"]),
  tapDrops: counter("tap_drops_total", "Calls and packets that a tap refused or lost.", ["route", "reason"]),
  loopLag: histogram("loop_lag_seconds", "How late the media loops ran their timers.", [], FRAME_BUCKETS),
  recordsDropped: counter("records_dropped_total", "Frames and other records that were not stored.", ["reason"]),
  samplesDropped: counter("metric_samples_dropped_total", "Samples that found no room among these metrics.", []),
  storeUp: gauge("store_up", "1 while the store is running and taking records.", []),
  storeRestarts: counter("store_restarts_total", "Times that the store's process was started again.", []),
  storeSpool: gauge("store_spool_bytes", "Records on disk that wait to be inserted.", []),
} satisfies Record<string, MetricSpec>;

export type MetricKey = keyof typeof CATALOGUE;

export type KeyOfType<Type extends MetricSpec["type"]> = {
  [Key in MetricKey]: (typeof CATALOGUE)[Key]["type"] extends Type ? Key : never;
}[MetricKey];

export type LabelsOf<Key extends MetricKey> = Record<(typeof CATALOGUE)[Key]["labels"][number], string>;
