// Works out who a session is: the attributes that rules and kills see, and the labels that records carry.
import type { JsonObject } from "../../media/json.ts";
import { hashCallId } from "../../telemetry/call-hash.ts";
import type { SessionLabels } from "../../telemetry/records.ts";
import type { SessionTrace } from "../../telemetry/traces/session-trace.ts";
import type { Subject } from "./admission.ts";
import type { Attributes } from "./attributes.ts";
import type { LoadedConfig, Services } from "./context.ts";
import type { CallerRequest } from "./request.ts";
import type { RouteSettings } from "./settings.ts";

/** What is known of a session when its request comes in. */
export interface Arrival<Route = RouteSettings> {
  session: string;
  config: LoadedConfig;
  route: Route;
  request: CallerRequest;
  /** The label of the way in, such as `websocket`. */
  transport: string;
  /** Attributes that an authenticated source has stated outright. They win over what the request says. */
  stated?: Attributes;
  trace?: SessionTrace;
  /** The same moment on the wall clock and on the monotonic one. */
  at: number;
  startMs: number;
}

export interface Identity extends Subject {
  labels: SessionLabels;
}

/** `start` is the caller's first message, if an attribute needs it and it has come. */
export function identify(arrival: Arrival, start: JsonObject | undefined, { labels }: Services): Identity {
  const { session, config, route, request, transport, stated, startMs } = arrival;
  const attributes = {
    ...config.attributes.read(request, start),
    ...stated,
    site: config.settings.site,
  } as Subject["attributes"];
  const { region, source, callId, samplingKey = session } = attributes;
  const place = { route: route.name, site: config.settings.site, transport };
  return {
    attributes,
    samplingKey,
    selector: { ...place, region, source },
    labels: {
      ...place,
      region: labels.region.bound(region, startMs),
      source: labels.source.bound(source, startMs),
      configHash: config.configHash,
    },
    callHash: callId === undefined ? "" : hashCallId(config.callKey, callId),
  };
}
