// `launch wait`: follows a launch to its end, through restarts of `serve`, and sets the exit code from the result.
import { setTimeout as sleep } from "node:timers/promises";
import { InputError } from "../media/errors.ts";
import { duration } from "../media/units.ts";
import { isUnderWay } from "../shadow/launch/ramp-state.ts";
import type { ShadowStatus } from "../shadow/launch/status.ts";
import { connect, type AdminOptions } from "./admin/client.ts";
import { EXIT } from "./exit-codes.ts";

const POLL_MS = 250;
const OUTAGE_MS = 120_000;
const OUTAGE_CODES = ["not_running", "admin_unreachable", "admin_silent", "not_admin", "starting", "no_controller"];
const EXIT_CODES = { pass: EXIT.good, fail: EXIT.failed, undecided: EXIT.undecided };

export async function waitForLaunch(
  shadow: string,
  options: AdminOptions & { timeout?: string; json?: boolean },
): Promise<void> {
  const timeout = duration.optional().safeParse(options.timeout);
  if (!timeout.success) throw new InputError("bad_timeout", `--timeout: ${timeout.error.issues[0]!.message}.`);
  const deadlineMs = performance.now() + (timeout.data ?? Infinity);
  const say = options.json ? console.error : console.log;

  // It connects afresh each time, since a restarted `serve` may be on another port.
  const read = async () => (await connect(options)).get<ShadowStatus>(`/api/shadows/${encodeURIComponent(shadow)}`);
  let status = await read();
  let heardMs = performance.now();
  for (let said = ""; ;) {
    const { launch } = status;
    if (!launch) throw new InputError("no_launch", `${shadow} has no launch to wait for. Run \`launch start\` first.`);
    const isolated = launch.isolated.length > 0 ? ` Isolated: ${launch.isolated.join(", ")}.` : "";
    const line = `${shadow} ${launch.phase.replaceAll("_", " ")}: ${[launch.text, ...status.holds].join(" ")}${isolated}`;
    if (line !== said) say((said = line));

    const over = launch.result !== "undecided" || !isUnderWay(launch.phase);
    if (over || performance.now() >= deadlineMs) {
      if (!over) say(`Still undecided after ${options.timeout}; the launch goes on. ${launch.waitingFor.join(" ")}`);
      if (options.json) console.log(JSON.stringify(status));
      process.exitCode = EXIT_CODES[launch.result];
      return;
    }
    await sleep(POLL_MS);
    try {
      status = await read();
      heardMs = performance.now();
    } catch (error) {
      const passing = error instanceof InputError && OUTAGE_CODES.includes(error.code);
      if (!passing || performance.now() - heardMs > OUTAGE_MS) throw error;
    }
  }
}
