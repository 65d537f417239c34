// Works a scenario out in full for the scripts in k6/, which can read neither YAML nor WAV: who calls when, and every
// message that they send.
import { bytesPerMs } from "../media/audio/format.ts";
import { SPEECH_PAUSE_MS } from "../media/audio/speech.ts";
import type { ClientEvent } from "../media/dialects/dialect.ts";
import { dialectOf } from "../media/dialects/registry.ts";
import { InputError } from "../media/errors.ts";
import { seeded } from "../media/random.ts";
import { drawMs, namesIn } from "./draw.ts";
import { type CallerPlan, openArrivals, peakSessions, seats, WHOLE } from "./plan.ts";
import { type LoadSettings, sessionOf } from "./settings.ts";
import { prepareRepertoire } from "./utterances.ts";

const PROTOCOLS = ["openai-live", "openai-realtime"];
/** A seat's callers, and a caller's gaps, come round again after so many. */
const CYCLE = 8;
/** Every virtual user reads the whole plan. */
const MAX_SEATS = 20_000;

/** The parts of a scenario that k6 will not play. */
export function leftOutByK6({ regions, callers, thresholds }: LoadSettings): string[] {
  const any = (does: (kind: (typeof callers)[number]) => unknown): boolean => callers.some(does);
  return Object.entries({
    "simulated networks (regions are only labels)": namesIn(regions).length > 0,
    "callers' habits other than their gaps": any(
      (it) => it.hesitate || it.acknowledge || it.bargeIn || it.mute || it.fallSilent || it.reconnect,
    ),
    "ways of leaving other than a clean close": any(({ leave }) => Object.keys(leave).some((way) => way !== "clean")),
    "the yield threshold": thresholds.yield,
  }).flatMap(([what, applies]) => (applies ? what : []));
}

function refusal({ protocol, transport, token, speed }: LoadSettings): string | undefined {
  if (!PROTOCOLS.includes(dialectOf(protocol).name)) return `speak only ${PROTOCOLS.join(" and ")}`;
  if (transport !== "websocket") return "speak only WebSocket";
  if (token?.hookFile) return "fetch tokens from token.url, and cannot run a hookFile";
  return speed === 1 ? undefined : "run in real time, with no speed";
}

/** Without the target's address and credentials. */
export function k6Plan(settings: LoadSettings): object {
  const cannot = refusal(settings);
  if (cannot) throw new InputError("not_for_k6", `the k6 scripts ${cannot}. Use \`understudy load run\` for this.`);
  const dialect = dialectOf(settings.protocol);
  const { format, utterances, silence } = prepareRepertoire(dialect, settings.audio);
  const encoder = dialect.clientEncoder();
  const texts = (event: ClientEvent): string[] => encoder.encode(event).map((it) => String(dialect.serialize(it)));
  const frameText = (audio: Buffer): string => texts({ kind: "audio", audio })[0]!;
  const start = texts({
    kind: "start",
    settings: { ...sessionOf(settings), inputFormat: format, outputFormat: format },
  });

  function caller({ seed, behaviour, region, source, lengthMs, turns }: CallerPlan): object {
    const random = seeded(seed);
    return {
      region,
      source,
      // JSON writes Infinity as null.
      lengthMs,
      turns,
      first: Math.floor(random() * utterances.length),
      gapsMs: Array.from({ length: CYCLE }, () => Math.round(Math.max(SPEECH_PAUSE_MS, drawMs(behaviour.gap, random)))),
      reconnectAfterMs: Math.round(drawMs(behaviour.reconnectAfter, random)),
      toolResult: texts({ kind: "tool_result", callId: "{callId}", output: behaviour.toolResult }),
    };
  }

  const places: object[] = [];
  for (const place of settings.arrivals ? openArrivals(settings, WHOLE) : seats(settings, WHOLE)) {
    const plans = "plan" in place ? [place.plan] : Array.from({ length: CYCLE }, place.next);
    if (places.push({ atMs: place.atMs, callers: plans.map(caller) }) <= MAX_SEATS) continue;
    throw new InputError("not_for_k6", `a k6 plan holds ${MAX_SEATS} arrivals. Shorten the run, or lower its rate.`);
  }
  const { duration, outages, thresholds } = settings;
  return {
    durationMs: duration,
    peakSessions: peakSessions(settings),
    refill: !settings.arrivals,
    thresholds,
    outages: outages
      .map(({ at, share }) => ({ atMs: (duration * at) / 100, share }))
      .toSorted((a, b) => a.atMs - b.atMs),
    defaultPath: dialect.defaultPath,
    continuous: dialect.continuous,
    clientFirst: dialect.speaksFirst === "client",
    samplesPerMs: bytesPerMs(format) / 2,
    start,
    respond: texts({ kind: "respond" }),
    close: texts({ kind: "close" }),
    seats: places,
    silence: frameText(silence),
    utterances: utterances.map((frames) => frames.map(frameText)),
  };
}
