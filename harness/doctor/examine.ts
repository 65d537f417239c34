// Tries every backend of a config, and works out what the guard would keep from each shadow.
import type { IncomingMessage } from "node:http";
import { formOf } from "../../media/calls/forms.ts";
import type { Dialect, SessionSettings } from "../../media/dialects/dialect.ts";
import { mergeSettings, translate } from "../../media/dialects/guard/settings.ts";
import { dialectOf } from "../../media/dialects/registry.ts";
import type { JsonObject } from "../../media/json.ts";
import type { Target } from "../../media/websocket/handshake.ts";
import type { LoadedConfig } from "../../shadow/router/context.ts";
import { isRelayed, type ShadowSettings } from "../../shadow/router/settings.ts";
import { primaryTarget, SHADOW_HEADER, shadowTarget, shadowUrl } from "../../shadow/router/targets.ts";
import { signatureFor } from "../../shadow/router/twilio-signature.ts";
import { PRIMARY } from "../../telemetry/records.ts";
import { inapplicableTo } from "../config/inapplicable.ts";
import type { Settings } from "../config/schema.ts";
import { type Finding, probe, type Trial } from "./probe.ts";

/** What a real caller would bring. */
export interface Caller {
  headers: Record<string, string>;
  /** With its query. */
  path: string | undefined;
  /** Its first messages, as on the wire. */
  messages: JsonObject[];
}

export interface Withheld {
  /** What the route's dialect never passes, in words. */
  always: string;
  /** The parts of the caller's request that do pass. */
  forwarded: string[];
  /** Of the session that was tried: the tokens under which removals are counted, and the fields behind `unlisted_field`. */
  removed: string[];
  unlisted: string[];
  untranslated: string[];
  /** Places in the sample, from 1, of messages that go to the primary alone. */
  droppedMessages: number[];
}

export interface LegResult extends Omit<Finding, "echo"> {
  route: string;
  leg: string;
  protocol: string;
  state: "ok" | "failed" | "skipped";
  /** Without its query, which may hold a key. */
  url?: string;
  guard?: Withheld;
  inapplicable?: Record<string, string>;
}

export interface Examination {
  site: string;
  /** The router ends WebRTC calls. */
  webrtc: boolean;
  trust: LoadedConfig["trust"];
  caller: Caller;
  timeoutMs: number;
}

type Route = Settings["routes"][number];
type Outcome = Finding & Pick<LegResult, "state" | "url">;

const MAX_TEXT_LENGTH = 300;
/** Shorter values are no credentials, and would match by chance. */
const MIN_SECRET_LENGTH = 6;

function withoutSecrets(text: string, { path, headers }: Target): string {
  const given = [...new URLSearchParams(path.split("?")[1]).values(), ...Object.values(headers).map(String)];
  const secrets = given.flatMap((value) => value.split(/[ ,;]/)).filter(({ length }) => length >= MIN_SECRET_LENGTH);
  const hidden = secrets.reduce((rest, secret) => rest.replaceAll(secret, "***"), text);
  return hidden.replace(/[\p{Cc}\p{Cf}]/gu, " ").slice(0, MAX_TEXT_LENGTH);
}

async function attempt(trial: Trial): Promise<Outcome> {
  const { origin, path } = trial.target;
  const finding = await probe(trial);
  const found = finding.failed ? withoutSecrets(finding.text, trial.target) : finding.text;
  const text = trial.overWebRtc ? `over WebRTC, ${found}` : found;
  return { state: finding.failed ? "failed" : "ok", url: origin.origin + path.split("?")[0], ...finding, text };
}

/** A primary that takes only WebRTC is sound. One that takes only WebSocket fails its WebRTC callers. */
async function attemptBoth(trial: Trial): Promise<Outcome> {
  const [socket, call] = await Promise.all([attempt(trial), attempt({ ...trial, overWebRtc: true })]);
  const fix = call.failed && !socket.failed ? ". If it has no WebRTC, set primary.transport to websocket" : "";
  return { ...call, echo: call.echo ?? socket.echo, text: `over WebSocket, ${socket.text}; ${call.text}${fix}` };
}

function settingsIn(messages: JsonObject[], dialect: Dialect): SessionSettings[] {
  return messages
    .flatMap((message) => dialect.decodeClient(message))
    .flatMap((event) => ("settings" in event && event.settings ? [event.settings] : []));
}

function forwardedBy({ forward }: ShadowSettings, sameDialect: boolean): string[] {
  const lists = { ...forward, query: forward.query ?? (sameDialect ? ["model"] : []) };
  return Object.entries(lists).flatMap(([kind, names]) => names.map((name) => `${kind}.${name}`));
}

/** The primary comes first, since a shadow's settings are made from its echo. */
export async function examine(route: Route, examination: Examination): Promise<LegResult[]> {
  const { site, webrtc, trust, caller, timeoutMs } = examination;
  const from = dialectOf(route.protocol);
  const url = caller.path ?? (route.path === "/" ? from.defaultPath : route.path);
  const request = { url, headers: caller.headers, socket: {} } as IncomingMessage;
  const query = new URLSearchParams(url.split("?")[1]);
  const asked = settingsIn(caller.messages, from);

  async function tryPrimary(): Promise<Outcome> {
    if (!isRelayed(route)) return { state: "skipped", text: "production is behind a tap, and is never dialled" };
    const { caFile, twilioAuthToken } = route.primary;
    const target = primaryTarget(route, request, true);
    // It is production, so it is told that nobody is really calling.
    const headers = {
      ...target.headers,
      "x-forwarded-for": "127.0.0.1",
      ...signatureFor(target, twilioAuthToken),
      [SHADOW_HEADER]: "1",
    };
    const settings = asked.reduce(mergeSettings, {});
    const both = webrtc && route.primary.transport === "webrtc" && formOf(from.name);
    return (both ? attemptBoth : attempt)({
      target: { ...target, headers, secureContext: trust.get(caFile) },
      dialect: from,
      settings,
      timeoutMs,
    });
  }

  const { echo, ...primary } = await tryPrimary();
  const stated = [...asked, ...(echo ? [echo.settings] : [])];
  const production = stated.reduce(mergeSettings, { inputFormat: from.formats[0], outputFormat: from.outputFormat });
  const droppedMessages = caller.messages.flatMap((message, index) =>
    from.decodeClient(message).some(({ kind }) => kind === "other" || kind === "unknown") ? [index + 1] : [],
  );

  async function tryShadow(shadow: Route["shadows"][number]): Promise<LegResult> {
    const to = dialectOf(shadow.protocol ?? route.protocol);
    const pairing = { from, to, overlay: shadow.session, parameters: shadow.forward.parameters };
    const { settings, removed, untranslated } = translate(pairing, production);
    const ownUrl = shadowUrl(shadow, site);
    const target = ownUrl && {
      ...shadowTarget(shadow, ownUrl, pairing, { path: "", query, headers: caller.headers, address: undefined }),
      secureContext: trust.get(shadow.caFile),
    };
    const { echo: _own, ...outcome }: Outcome = target
      ? await attempt({ target, dialect: to, settings, timeoutMs, overWebRtc: shadow.transport === "webrtc" })
      : { state: "skipped", text: `it has no URL for the site ${site}` };
    const { gates, ...metrics } = inapplicableTo(route, shadow);
    const guard = {
      always: from.withholds,
      forwarded: forwardedBy(shadow, from === to),
      removed: [...new Set([...stated.flatMap((each) => each.removed ?? []), ...removed])],
      unlisted: [...new Set(stated.flatMap((each) => each.unlisted ?? []))],
      untranslated,
      droppedMessages,
    };
    return {
      route: route.name,
      leg: shadow.name,
      protocol: to.name,
      ...outcome,
      guard,
      inapplicable: { ...metrics, ...gates },
    };
  }

  return [
    { route: route.name, leg: PRIMARY, protocol: from.name, ...primary },
    ...(await Promise.all(route.shadows.map(tryShadow))),
  ];
}
