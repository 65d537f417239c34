// `load replay`: finds the calls, plays them, and puts the report and the judge to work on what was measured.
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { judgeSettings } from "../../analyzers/judge/settings.ts";
import { buildReport } from "../../analyzers/report/build.ts";
import type { Report } from "../../analyzers/report/report.ts";
import { formatReport } from "../../analyzers/report/text.ts";
import { baselineOf, CANDIDATE, runReplay, type Replay, type Target } from "../../load/replay/replay.ts";
import { findSources, type Source } from "../../load/replay/sources.ts";
import { recordOf } from "../../load/run-record.ts";
import { loadSettings } from "../../load/settings.ts";
import { formatSummary } from "../../load/summary-text.ts";
import { checksOf, CUT_SHORT, type Check } from "../../load/thresholds.ts";
import { formOf, NO_FORM } from "../../media/calls/forms.ts";
import { loadTransport } from "../../media/calls/outgoing-call.ts";
import { systemClock as clock } from "../../media/clock.ts";
import { dialectOf, protocolSettings } from "../../media/dialects/registry.ts";
import { InputError } from "../../media/errors.ts";
import { parseObject } from "../../media/json.ts";
import { shadowSettings, type ShadowSettings } from "../../shadow/router/settings.ts";
import { hashCallId } from "../../telemetry/call-hash.ts";
import { recordingsIn } from "../../telemetry/recordings/folder.ts";
import { Store } from "../../telemetry/store/store.ts";
import { inapplicableTo } from "../config/inapplicable.ts";
import { DataFolder } from "../data-folder.ts";
import { EXIT } from "../exit-codes.ts";
import { interruption } from "../interrupt.ts";
import { batching } from "./batching.ts";
import type { OutputFlags } from "./options.ts";
import { dataFolderOf, RunOutput } from "./output.ts";
import { ReplayTargets } from "./replay-targets.ts";
import { headersFromFlags, protocolFromFlag } from "./scenario.ts";

interface TargetFlags {
  url?: string;
  protocol?: string;
  transport?: string;
  header?: string[];
  session?: string;
}

type Flags = OutputFlags &
  TargetFlags & { [Key in keyof TargetFlags as `candidate${Capitalize<Key>}`]: TargetFlags[Key] } & {
    call?: string[];
    times: number;
    sessions: number;
    callerChannel: "left" | "right";
    guard: boolean;
    gate?: boolean;
  };

const BASELINES = { recorded: "the recorded agent", target: "the first target" };

function targetOf(
  { url, protocol, transport, header = [], session = "{}" }: TargetFlags,
  prefix: string,
): ShadowSettings {
  const given = {
    name: "target",
    url,
    protocol: protocolFromFlag(protocol),
    transport,
    headers: headersFromFlags(header),
    session: parseObject(session),
  };
  if (!given.session)
    throw new InputError("bad_flag", `--${prefix}session: expected a JSON object, such as {"model":"NAME"}`);
  const { data, error } = shadowSettings.safeParse(given);
  if (data) return data;
  const complaints = error.issues.map(
    ({ path, message }) => `--${prefix}${String(path[0]).replace("headers", "header")}: ${message}`,
  );
  throw new InputError("bad_flag", complaints.join("\n"));
}

function targetsOf(flags: Flags): [ShadowSettings] | [ShadowSettings, ShadowSettings] {
  const second = {
    url: flags.candidateUrl,
    protocol: flags.candidateProtocol,
    transport: flags.candidateTransport,
    header: flags.candidateHeader,
    session: flags.candidateSession,
  };
  if (Object.values(second).every((value) => value === undefined)) return [targetOf(flags, "")];
  const { protocol = flags.protocol, transport = flags.transport } = second;
  return [targetOf(flags, ""), targetOf({ ...second, protocol, transport }, "candidate-")];
}

async function callsToPlay(given: string[], flags: Flags, { protocol }: ShadowSettings, scratch: string) {
  const data = dataFolderOf(flags);
  const callKey = new DataFolder(data).callKey();
  const paths = given.length > 0 ? given : [recordingsIn(data)];
  const ids = flags.call?.flatMap((id) => [id, ...(callKey ? [hashCallId(callKey, id)] : [])]);
  const none = given.length === 0 && !existsSync(paths[0]!);
  const search = { paths: none ? [] : paths, ids, dialect: protocol && dialectOf(protocol), scratch };
  const { sources, skipped } = await findSources({ ...search, callerChannel: flags.callerChannel });
  for (const problem of skipped) console.error(`understudy: ${problem}`);
  if (sources.length === 0) {
    const fix = ids
      ? "It may not have been sampled, or may have expired. A call id is found only with the data folder that recorded it."
      : "Name WAV files or recordings, or turn on `recording` in the router's config.";
    throw new InputError("no_calls", `Found no ${ids ? "such call" : "call to play"} in ${paths.join(", ")}. ${fix}`);
  }
  const custom = sources.find(({ header }) => !protocolSettings.safeParse(header.protocol).success);
  if (custom && !protocol) {
    throw new InputError(
      "no_protocol",
      `${custom.path} was recorded in a protocol that is not built in. Add --protocol.`,
    );
  }
  return { sources, skipped };
}

async function prepareTransport({ transport, protocol }: ShadowSettings, sources: Source[]): Promise<void> {
  if (transport !== "webrtc") return;
  if (sources.some(({ header }) => !formOf(protocol ? dialectOf(protocol).name : header.protocol))) {
    throw new InputError("bad_flag", `${NO_FORM}. Use websocket as the transport, or name another protocol.`);
  }
  await loadTransport();
}

function notesOn({ baseline, waited }: Replay, sources: Source[], flags: Flags): string[] {
  const timed = sources.filter(({ header }) => header.keep === "timing").length;
  return [
    baseline &&
      `The primary leg is ${BASELINES[baseline]}. The caller answers neither target, but follows the recording.`,
    timed > 0 && `${timed} recordings keep timing only, so synthesised babble stood in for their speech.`,
    baseline && flags.times > 1 && "Copies of a call count as sessions, so the verdict speaks for these calls alone.",
    waited > 0 && `${waited} calls began late, to keep within --sessions ${flags.sessions}.`,
  ].filter((note) => typeof note === "string");
}

/** With nothing to compare there is no data, and that is never a pass. */
function gateCheck(report: Report | undefined): Check {
  const state = report?.verdicts[0]?.state ?? "undecided";
  const text = report
    ? `The verdict on the candidate is ${state}.`
    : "There is nothing to compare with. Add --candidate-url.";
  return { name: "judge", state: state === "undecided" ? "void" : state, text };
}

async function replayIn(scratch: string, paths: string[], flags: Flags, closers: (() => unknown)[]): Promise<void> {
  const settings = targetsOf(flags);
  const { sources, skipped } = await callsToPlay(paths, flags, settings[0], scratch);
  for (const each of settings) await prepareTransport(each, sources);
  const signal = interruption();
  const output = new RunOutput(flags, { kind: "replay" });
  // The comparison has a store of its own, since `serve` may hold the data folder's.
  const store = baselineOf(sources, settings.length) && Store.open({ folder: scratch });
  const legs = new ReplayTargets();
  closers.push(
    () => store?.close(),
    () => legs.close(),
  );
  await store?.flush();

  const records = batching((batch) => [store?.write(batch), output.write?.(batch)]);
  const targets = settings.map((each) => legs.target(each, flags.guard)) as [Target];
  const { times, sessions } = flags;
  const runId = output.facts.id;
  const played = await runReplay({
    sources,
    targets,
    runId,
    sink: records.sink,
    times,
    sessions,
    clock,
    signal,
  }).finally(records.close);
  const cutShort = signal.aborted ? [CUT_SHORT] : [];
  const { summary, baseline, damaged } = played;
  for (const problem of damaged) console.error(`understudy: ${problem}`);

  const recorded = protocolSettings.safeParse(sources[0]!.header.protocol).data;
  const protocol = settings[0].protocol ?? recorded!;
  const judge = judgeSettings.parse(undefined);
  const inapplicable = inapplicableTo({ protocol }, { protocol: settings.at(-1)!.protocol, judge });
  const asked = {
    run: runId,
    shadows: [{ shadow: CANDIDATE, settings: judge, inapplicable }],
  };
  const report = store && (await buildReport(store.query, asked));
  const load = loadSettings.parse({ url: flags.url, protocol });
  const checks = [...checksOf(summary, load.thresholds), ...(flags.gate ? [gateCheck(report)] : []), ...cutShort];
  const notes = notesOn(played, sources, flags);
  const more = { calls: sources.length, unplayable: [...skipped, ...damaged], baseline, notes, report };
  const text = [report ? formatReport(report).trimEnd() : formatSummary(summary), ...notes].join("\n");
  await output.finish({ ...recordOf(output.facts, load, summary, checks), ...more }, text);
  if (more.unplayable.length > 0) process.exitCode = EXIT.badInput;
}

export async function replay(paths: string[], flags: Flags): Promise<void> {
  const scratch = mkdtempSync(join(tmpdir(), "understudy-replay-"));
  const closers: (() => unknown)[] = [];
  try {
    await replayIn(scratch, paths, flags, closers);
  } finally {
    for (const close of closers) await close();
    rmSync(scratch, { recursive: true, force: true });
  }
}
