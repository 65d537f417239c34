// Fetches a short-lived token for each connection, and puts it where the scenario says.
import { validateHeaderName, validateHeaderValue } from "node:http";
import { pathToFileURL } from "node:url";
import { z } from "zod";
import { InputError, messageOf } from "../media/errors.ts";
import { isObject, parseObject } from "../media/json.ts";

const PLACE = "{token}";
const TIMEOUT_MS = 10_000;

export const headerSettings = z.record(z.string().toLowerCase(), z.string()).superRefine((given, context) => {
  for (const [name, value] of Object.entries(given)) {
    try {
      validateHeaderName(name);
      validateHeaderValue(name, value);
    } catch {
      context.addIssue({ code: "custom", message: "expected a header's name and one line of plain text" });
    }
  }
});

export const tokenSettings = z
  .strictObject({
    url: z.url({ protocol: /^https?$/, error: "expected an http:// or https:// URL" }).optional(),
    method: z.enum(["GET", "POST"]).default("POST"),
    headers: headerSettings.default({}),
    body: z.record(z.string(), z.json()).optional().describe("Sent as JSON."),
    field: z.string().optional().describe("Where a JSON reply has the token, such as client_secret.value."),
    hookFile: z.string().optional().describe("A module whose default export returns a token, given { callId }."),
  })
  .refine(({ url, hookFile }) => !url !== !hookFile, "expected either url or hookFile")
  .refine(({ method, body }) => method === "POST" || !body, "a GET has no body. Remove it, or use POST");
type TokenSettings = z.output<typeof tokenSettings>;

export interface Address {
  url: string;
  headers: Record<string, string>;
}

/** Rejects with words that hold no secret. */
export type Authorise = (address: Address, callId: string, signal: AbortSignal) => Promise<Address>;
type Hook = (call: { callId: string; signal: AbortSignal }) => Promise<unknown>;

function requestHook({ url, method, headers, body, field }: TokenSettings): Hook {
  return async ({ signal }) => {
    const json = body && { body: JSON.stringify(body), headers: { "content-type": "application/json", ...headers } };
    const response = await fetch(url!, { method, headers, ...json, signal, redirect: "error" }).catch((error) => {
      throw new Error(error.cause?.code ?? error.name);
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`HTTP status ${response.status}`);
    if (field === undefined) return text.trim();
    return field.split(".").reduce<unknown>((at, key) => (isObject(at) ? at[key] : undefined), parseObject(text));
  };
}

async function moduleHook(file: string): Promise<Hook> {
  const { default: hook } = await import(pathToFileURL(file).href).catch((cause) => {
    throw new InputError("bad_hook", `cannot load token.hookFile: ${messageOf(cause)}`, { cause });
  });
  if (typeof hook !== "function") throw new InputError("bad_hook", `${file} must export a function as its default.`);
  return async (call) => {
    try {
      return await hook(call);
    } catch (error) {
      throw new Error(`the hook threw ${error instanceof Error ? error.name : "a value"}`);
    }
  };
}

function withToken({ url, headers }: Address, token: string): Address {
  const placed = [url, ...Object.values(headers)].some((text) => text.includes(PLACE));
  const entries = Object.entries(placed ? headers : { ...headers, authorization: `Bearer ${PLACE}` });
  return {
    url: url.replaceAll(PLACE, encodeURIComponent(token)),
    headers: Object.fromEntries(entries.map(([name, value]) => [name, value.replaceAll(PLACE, () => token)])),
  };
}

export async function authoriser(settings: TokenSettings): Promise<Authorise> {
  const hook = settings.hookFile ? await moduleHook(settings.hookFile) : requestHook(settings);
  return async (address, callId, left) => {
    const giveUp = new AbortController();
    const timer = setTimeout(() => giveUp.abort(), TIMEOUT_MS);
    left.addEventListener("abort", () => giveUp.abort());
    const token = await new Promise((resolve, reject) => {
      giveUp.signal.addEventListener("abort", () => reject(new Error(`none within ${TIMEOUT_MS / 1000} s`)));
      hook({ callId, signal: giveUp.signal }).then(resolve, reject);
    }).finally(() => clearTimeout(timer));
    if (typeof token === "string" && /^[!#-~]+$/.test(token)) return withToken(address, token);
    throw new Error("the reply holds no token; check token.field");
  };
}
