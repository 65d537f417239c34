// The router's part of the config: listeners, routes, shadows and limits.
import { z } from "zod";
import { formOf, NO_FORM, TRANSPORTS } from "../../media/calls/forms.ts";
import { protocolSettings, type Protocol } from "../../media/dialects/registry.ts";
import { isObject, type JsonObject } from "../../media/json.ts";
import { address, duration, LOOPBACK, WILDCARD, MIB } from "../../media/units.ts";
import { webrtcSettings, type WebRtcSettings } from "../../media/webrtc/settings.ts";
import { PRIMARY } from "../../telemetry/records.ts";
import { tapSettings } from "../taps/settings.ts";
import { recordingSettings } from "../recorder/settings.ts";
import { attributeSettings, cidr, oneOrMore, headerName, rules, type Rules } from "./attribute-settings.ts";
import { backend, backendUrl } from "./backend-settings.ts";

const name = z.string().regex(/^\w[\w.-]{0,63}$/, "expected up to 64 letters, digits, dots, dashes or underscores");

const forward = z.strictObject({
  headers: z.array(headerName).default([]),
  query: z.array(z.string()).optional().describe("By default `model`, if the shadow speaks the route's protocol."),
  cookies: z.array(z.string()).default([]),
  subprotocols: z.array(z.string()).default([]),
  parameters: z
    .array(z.string())
    .default([])
    .describe("Twilio's custom parameters. One that holds an id never passes."),
});

/** The share of sessions that a shadow gets is launch control's setting, added to these. */
export const shadowSettings = z.strictObject({
  name: name.refine((given) => given !== PRIMARY, `"${PRIMARY}" is the name of production's leg; choose another`),
  url: z
    .union([backendUrl, z.record(name, backendUrl)])
    .describe("The candidate's URL, or one for each site. A site that is not listed copies nothing."),
  protocol: protocolSettings.optional().describe("By default the route's."),
  transport: z.enum(TRANSPORTS).default("websocket").describe("How the shadow is reached, however the caller came."),
  ...backend,
  session: z
    .record(z.string(), z.unknown())
    .refine(isObject)
    .transform((overlay) => overlay as JsonObject)
    .default({})
    .describe("Laid over the sanitised session settings."),
  forward: forward.prefault({}).describe("What of the caller's request passes to the shadow. Nothing else does."),
  include: rules.describe("Copy a session only if each of these attributes has a listed value."),
  exclude: rules.describe("Never copy a session if one of these attributes is missing or has a listed value."),
  maxSessions: z.int().min(1).optional().describe("The most sessions copied at once, over all workers."),
  setupTimeout: duration.prefault("10s").describe("How long the shadow may take to connect, and then to be ready."),
});

export const routeSettings = z.strictObject({
  name,
  path: z.string().startsWith("/", "expected a path that starts with /").default("/").describe("A path prefix."),
  protocol: protocolSettings,
  primary: z
    .strictObject({
      url: backendUrl.describe("Without a path, the caller's path is kept. The caller's query always is."),
      transport: z
        .enum(TRANSPORTS)
        .default("webrtc")
        .describe("How callers who come over WebRTC reach it. The others always do over WebSocket."),
      ...backend,
    })
    .optional()
    .describe("Production, which callers reach through the router. Give this or `tap`."),
  tap: tapSettings.optional().describe("Copies of calls that do not pass through the router."),
  timing: z.boolean().default(true).describe("Ask backends for timing events, which never reach the caller."),
  shadows: z.array(shadowSettings).default([]),
});

const limits = z.strictObject({
  maxConnections: z.int().min(1).default(2000).describe("The most connections that one worker holds."),
  requestsPerSecond: z.int().min(1).default(1000).describe("Handshakes and plain requests that one worker takes."),
  requestsPerSecondPerAddress: z.int().min(1).optional().describe("The same, from one address. Default: no limit."),
  handshakeTimeout: duration
    .prefault("10s")
    .describe("How long a caller may take over TLS, and then over its headers."),
  maxMessageMiB: z.number().positive().max(256).default(24).describe("The largest WebSocket message."),
  shadowQueueMiB: z.number().positive().default(32).describe("The most that may wait for one shadow leg."),
  workerQueueMiB: z.number().positive().default(128).describe("The most that may wait for all of a worker's legs."),
  connectTimeout: duration.prefault("30s").describe("How long the primary may take to answer a handshake."),
  stallTimeout: duration.prefault("30s").describe("How long a caller or primary may not read, or take to close."),
  shadowStallTimeout: duration.prefault("10s").describe("How long a shadow may not read."),
});

export const routerSettings = z.strictObject({
  listen: address.prefault("127.0.0.1:8080").describe("Where callers connect."),
  tls: z.strictObject({ certFile: z.string(), keyFile: z.string() }).optional().describe("PEM files, to serve wss://."),
  webrtc: webrtcSettings
    .optional()
    .describe("Lets the router end WebRTC calls. Without it they pass to the primary, and are not shadowed."),
  site: name.default("default").describe("Where this router runs."),
  trustedProxies: oneOrMore(cidr).default([]).describe("Proxies whose x-forwarded-for gives the caller's address."),
  attributes: attributeSettings.prefault({}),
  limits: limits.prefault({}),
  recording: recordingSettings
    .prefault({})
    .describe("Recordings of sampled sessions, for `load replay`. Off by default."),
  routes: z.array(routeSettings).min(1, "expected at least one route"),
});

export type ShadowSettings = z.output<typeof shadowSettings>;
export type RouteSettings = z.output<typeof routeSettings>;
export type RelayedRoute = RouteSettings & Required<Pick<RouteSettings, "primary">>;
export type RouterSettings = z.output<typeof routerSettings>;
export type Limits = RouterSettings["limits"];

export function isRelayed(route: RouteSettings): route is RelayedRoute {
  return route.primary !== undefined;
}

/** A tap that only the admin API starts takes no requests. */
export function usesPath({ tap }: RouteSettings): boolean {
  return !tap || Boolean(tap.library ?? tap.sideband?.webhookSecret);
}

/** The rules that span keys, for `superRefine` on the composed config. */
export function checkRouterSettings(settings: RouterSettings, context: z.RefinementCtx): void {
  const taken = new Set<string>();
  const complain = (path: PropertyKey[], message: string): void => context.addIssue({ code: "custom", path, message });
  const claim = (what: string, value: string, path: PropertyKey[]): void => {
    if (taken.has(`${what} ${value}`)) complain(path, `the ${what} "${value}" is used twice; make each one different`);
    taken.add(`${what} ${value}`);
  };
  const known = ["site", ...Object.keys(settings.attributes)];
  const checkRules = (owner: Rules, path: PropertyKey[]): void => {
    for (const rule of ["include", "exclude"] as const) {
      for (const attribute of Object.keys(owner[rule]).filter((given) => !known.includes(given))) {
        complain([...path, rule, attribute], `no such attribute; use ${known.join(", ")} or add it to attributes`);
      }
    }
  };
  checkRules(settings.recording, ["recording"]);
  const { listen, webrtc } = settings;
  if (webrtc && hasLocalMedia(webrtc) && !LOOPBACK.test(listen.host)) {
    const message =
      "callers on other hosts could not reach the media. Give an address that they can, such as 203.0.113.7:40000";
    complain(["webrtc", "listen"], message);
  }
  if (webrtc && WILDCARD.test(webrtc.listen.host) && !webrtc.publicAddress && !webrtc.stun) {
    const message =
      "missing. With a wildcard in `listen`, give the address at which callers reach this host, or `stun`";
    complain(["webrtc", "publicAddress"], message);
  }
  const needWebRtc = (protocol: Protocol, path: PropertyKey[]): void => {
    if (typeof protocol !== "string" || !formOf(protocol)) complain([...path, "transport"], `${NO_FORM}. Remove this`);
    else if (!settings.webrtc) complain([...path, "transport"], "this needs WebRTC. Add `webrtc: {}` at the top level");
  };

  settings.routes.forEach((route, routeIndex) => {
    claim("route name", route.name, ["routes", routeIndex, "name"]);
    if (!route.primary === !route.tap) {
      const message = route.tap
        ? "a route has a `primary` or a `tap`, not both. Remove one"
        : "missing. Add it, or a `tap`";
      complain(["routes", routeIndex, "primary"], message);
    }
    if (route.tap?.sideband && route.protocol !== "openai-live") {
      complain(["routes", routeIndex, "protocol"], "only openai-live has a sideband that carries audio");
    }
    if (route.primary?.transport === "websocket" && typeof route.protocol === "string" && formOf(route.protocol))
      needWebRtc(route.protocol, ["routes", routeIndex, "primary"]);
    if (usesPath(route)) claim("route path", route.path.replace(/(?<=.)\/$/, ""), ["routes", routeIndex, "path"]);
    route.shadows.forEach((shadow, shadowIndex) => {
      const path = ["routes", routeIndex, "shadows", shadowIndex];
      claim("shadow name", shadow.name, [...path, "name"]);
      checkRules(shadow, path);
      if (shadow.transport === "webrtc") needWebRtc(shadow.protocol ?? route.protocol, path);
    });
  });
}

/** Only callers on this host can reach it. */
export function hasLocalMedia({ listen, publicAddress }: WebRtcSettings): boolean {
  return LOOPBACK.test(listen.host) && !publicAddress;
}

export function maxMessageBytes(given: Limits): number {
  return Math.floor(given.maxMessageMiB * MIB);
}
