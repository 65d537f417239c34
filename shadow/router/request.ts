// A caller's request, taken apart once for routing, attributes and forwarding.
import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import { callerAddress, type Ranges } from "./address-ranges.ts";
import { usesPath, type RouteSettings } from "./settings.ts";

export interface CallerRequest {
  /** As sent. It is not parsed as a URL, which would read `//ws/…` as a host. */
  path: string;
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  address: string | undefined;
}

export function callerRequest(message: IncomingMessage, trustedProxies: Ranges): CallerRequest {
  const { url = "/", headers } = message;
  const mark = url.includes("?") ? url.indexOf("?") : url.length;
  const address = callerAddress(message, trustedProxies);
  return { path: url.slice(0, mark), query: new URLSearchParams(url.slice(mark)), headers, address };
}

export function cookieOf({ headers }: CallerRequest, name: string): string | undefined {
  const pairs = headers.cookie?.split(/; */);
  return pairs?.find((pair) => pair.startsWith(`${name}=`))?.slice(name.length + 1);
}

/** The route with the longest prefix that matches whole path segments. Google's client doubles the first slash. */
export function routeFor(routes: readonly RouteSettings[], path: string): RouteSettings | undefined {
  return routes
    .filter((route) => usesPath(route) && `${path.replace(/^\/+/, "/")}/`.startsWith(route.path.replace(/\/?$/, "/")))
    .sort((a, b) => b.path.length - a.path.length)[0];
}
