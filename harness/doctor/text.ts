// What `doctor` found, for people.
import { PRIMARY } from "../../telemetry/records.ts";
import type { LegResult, Withheld } from "./examine.ts";

const FAILURES = { reach: "cannot be reached", authenticate: "does not authenticate", dialect: "does not speak" };

function adviceFor({ failed, leg }: LegResult): string | undefined {
  if (failed === "dialect") return "Check `protocol`, the URL's path, and the session's settings.";
  if (failed !== "authenticate") return undefined;
  return leg === PRIMARY
    ? "If callers bring the credentials, give them with --header or --path. Otherwise check the primary's `headers`."
    : "A shadow gets none of the caller's credentials. Check its own `headers`, `url` or `twilioAuthToken`.";
}

function guardLines({ always, forwarded, removed, unlisted, untranslated, droppedMessages }: Withheld): string[] {
  const lists = {
    "removed from this session": removed,
    "unlisted fields": unlisted,
    "not translated": untranslated,
    "sample messages kept from it": droppedMessages,
  };
  return [
    `never gets: ${always}`,
    `gets of the caller's request: ${forwarded.join(", ") || "nothing"}`,
    ...Object.entries(lists).flatMap(([title, list]) => (list.length > 0 ? [`${title}: ${list.join(", ")}`] : [])),
  ];
}

function legLines(result: LegResult): string[] {
  const { route, leg, protocol, state, failed, url, text, guard, inapplicable = {} } = result;
  const failure = failed && `${FAILURES[failed]}${failed === "dialect" ? ` ${protocol}` : ""}: `;
  const details = [
    `${failure ?? (state === "ok" ? "reached, and " : "")}${text}`,
    adviceFor(result),
    ...(guard ? guardLines(guard) : []),
    ...Object.entries(inapplicable).map(([metric, cause]) => `not judged on ${metric}: ${cause}`),
  ];
  return [
    `${(failed ? "FAILED" : state).padEnd(8)}${route}/${leg}  ${protocol}  ${url ?? ""}`.trimEnd(),
    ...details.flatMap((line) => (line ? [`        ${line}`] : [])),
  ];
}

export function formatResults(results: LegResult[]): string {
  const failed = results.filter(({ state }) => state === "failed").length;
  const tried = results.filter(({ state }) => state !== "skipped").length;
  return [...results.flatMap(legLines), "", `${tried - failed} of ${tried} backends passed.`].join("\n");
}
