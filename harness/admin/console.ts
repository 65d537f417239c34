// The web console on the admin port: its files, which hold no data and need no token, and what its pages ask.
import { readFile } from "node:fs/promises";
import { z } from "zod";
import { findingsOf } from "../../analyzers/findings/findings.ts";
import { Scope } from "../../analyzers/report/scope.ts";
import { listRuns } from "../../analyzers/runs.ts";
import { distributions } from "../../analyzers/survey/distributions.ts";
import { MEASURES, PLACE_KEYS } from "../../analyzers/survey/measures.ts";
import { survey } from "../../analyzers/survey/survey.ts";
import { trends } from "../../analyzers/survey/trends.ts";
import { worstSessions } from "../../analyzers/survey/worst-sessions.ts";
import { timelineOf } from "../../analyzers/timeline.ts";
import type { LaunchView, RunsView, Surveyed } from "../../dashboards/console-api.ts";
import { CONSOLE_FILES } from "../../dashboards/bundles.ts";
import type { RunRecord } from "../../load/run-record.ts";
import { InputError } from "../../media/errors.ts";
import { duration } from "../../media/units.ts";
import { formatSelector } from "../../shadow/launch/selector-text.ts";
import type { DriftWatch } from "../drift-watch.ts";
import type { DrillRun } from "../drill/result.ts";
import { latestAudit, latestResults } from "./console-history.ts";
import { Reply, type AdminRoute } from "./server.ts";
import { statusOf, type StatusParts } from "./status.ts";

const PAGE_HEADERS = {
  "content-security-policy":
    "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
};

const ageMs = z.coerce
  .number()
  .min(0)
  .max(2 ** 32 - 1)
  .optional();
const question = z
  .object({
    since: duration.optional(),
    run: z.string().optional(),
    measure: z.enum(MEASURES).default("response"),
    id: z.string().default(""),
    from: ageMs,
    to: ageMs,
  })
  .refine(({ from = 0, to = Infinity }) => from < to, { path: ["to"], message: "expected more than `from`" });
type Question = z.output<typeof question> & { scope: Scope; query: URLSearchParams };

type Parts = StatusParts & { drift: DriftWatch };

async function launchView(parts: Parts): Promise<LaunchView> {
  const config = parts.live.current;
  const [status, audit] = await Promise.all([statusOf(parts), latestAudit(config.data, parts.controller.audit)]);
  const settings = config.routes.flatMap((route) => route.shadows);
  return {
    ...status,
    shadows: status.shadows.map((shadow) => ({
      ...shadow,
      steps: settings.find(({ name }) => name === shadow.name)?.ramp ?? [],
      check: parts.drift.lastCheck(shadow.name),
    })),
    kills: status.kills.map((kill) => ({ ...kill, text: formatSelector(kill.selector) })),
    audit,
  };
}

async function surveyed(scope: Scope): Promise<Surveyed> {
  const answer = await survey(scope);
  return { survey: answer, findings: findingsOf(answer) };
}

/** Its queries are asked together, so that they share one insert. */
async function surveyedWith<More>(scope: Scope, name: string, more: Promise<More>): Promise<object> {
  const [base, extra] = await Promise.all([surveyed(scope), more]);
  return { ...base, [name]: extra };
}

function storeQuestions({ store, live }: Parts): Record<string, (asked: Question) => Promise<object>> {
  return {
    survey: ({ scope }) => surveyed(scope),
    engines: ({ scope }) => surveyedWith(scope, "trends", trends(scope)),
    latency: ({ scope }) => surveyedWith(scope, "distributions", distributions(scope)),
    async sessions({ scope, query, measure }) {
      const place = Object.fromEntries(PLACE_KEYS.flatMap((key) => (query.has(key) ? [[key, query.get(key)]] : [])));
      return { sessions: await worstSessions(scope, place, measure) };
    },
    session: ({ id, from = 0, to }) => timelineOf(store.query, id, to === undefined ? undefined : [from, to]),
    runs: async (): Promise<RunsView> => ({
      stored: await listRuns(store.query),
      loads: await latestResults<RunRecord>(live.current.data, "runs"),
      drills: await latestResults<DrillRun>(live.current.data, "drills"),
    }),
  };
}

export function consoleRoutes(parts: Parts): AdminRoute[] {
  const files = CONSOLE_FILES.map(({ path, type, file }): AdminRoute => ({
    method: "GET",
    path,
    open: true,
    handle: async () => new Reply(200, type, await readFile(file()), PAGE_HEADERS),
  }));
  const questions = Object.entries(storeQuestions(parts)).map(([name, answer]): AdminRoute => ({
    method: "GET",
    path: `/api/console/${name}`,
    handle({ query }) {
      const { data, error } = question.safeParse(Object.fromEntries(query));
      if (error)
        throw new InputError(
          "bad_query",
          `the link's \`${error.issues[0]!.path.join()}\` is wrong: ${error.issues[0]!.message}.`,
        );
      const since = data.since === undefined ? undefined : Math.max(0, Date.now() - data.since);
      return answer({ ...data, query, scope: new Scope(parts.store.query, { by: [], since, run: data.run }) });
    },
  }));
  return [...files, ...questions, { method: "GET", path: "/api/console/launch", handle: () => launchView(parts) }];
}
