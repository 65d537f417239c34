// The settings that every connection to a backend has.
import { validateHeaderValue } from "node:http";
import { z } from "zod";
import { headerName, succeeds } from "./attribute-settings.ts";

export const backendUrl = z.string().refine((text) => {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  return (url?.protocol === "ws:" || url?.protocol === "wss:") && !url.username && !url.password;
}, "expected a ws:// or wss:// URL without a user name; credentials go in headers");

const headerValue = z
  .union([z.string(), z.number(), z.boolean()])
  .transform((value) => String(value).trim())
  .refine((value) => succeeds(() => validateHeaderValue("name", value)), "expected one line of plain text");

export const backend = {
  headers: z.record(headerName, headerValue).default({}).describe("Headers to add to each request."),
  caFile: z.string().optional().describe("A PEM file of certificate authorities to trust instead of the usual ones."),
  twilioAuthToken: z
    .string()
    .min(1)
    .optional()
    .describe("Signs the request for this backend's own URL, as Twilio would."),
  engineHeader: headerName.default("x-engine-id").describe("The response header that names the engine."),
};
