// One worker's recorder: says which sessions are recorded, keeps them within bounds, and erases those withdrawn.
import { dialectOf } from "../../media/dialects/registry.ts";
import { MIB } from "../../media/units.ts";
import { Disk, GrowingFile } from "../../telemetry/recordings/disk.ts";
import { isOfCall, recordingPath, recordingsIn } from "../../telemetry/recordings/folder.ts";
import type { RecordingHeader } from "../../telemetry/recordings/format.ts";
import type { Admission } from "../router/admission.ts";
import type { Services } from "../router/context.ts";
import type { Arrival, Identity } from "../router/identity.ts";
import { bucketOf, rulesAllow } from "../router/sampling.ts";
import { Recording } from "./recording.ts";
import { credentialsOf } from "./redact.ts";

const MAX_QUEUED_BYTES = 32 * MIB;
/** Over two hours of 24 kHz audio in both directions. */
const MAX_RECORDING_BYTES = 1024 * MIB;
const MAX_WITHDRAWN_IDS = 1000;
/** No shadow can have this name, so recording samples callers independently of them all. */
const SAMPLING_NAME = "(recording)";

interface Open {
  header: RecordingHeader;
  identity: Identity;
  file: GrowingFile;
}

export class Recorder {
  readonly #ports: Pick<Services, "clock" | "log" | "metrics">;
  readonly #admission: Admission;
  readonly #disk: Disk;
  /** Until all of each is on disk. */
  readonly #open = new Map<Recording, Open>();
  /** For a session that is still being identified, and until the policy lists the call. */
  readonly #withdrawn = new Set<string>();

  constructor(ports: Pick<Services, "clock" | "log" | "metrics">, admission: Admission) {
    this.#ports = ports;
    this.#admission = admission;
    this.#disk = new Disk((err) => {
      ports.log.error({ err }, "a recording could not be written; its call goes on");
      ports.metrics.count("recordings", { outcome: "disk_error" });
    });
  }

  /** Absent unless the session is to be recorded. */
  start(arrival: Arrival, identity: Identity): Recording | undefined {
    const { session, at, startMs, config, route } = arrival;
    const { recording: settings } = config.settings;
    const { callHash, labels, attributes } = identity;
    if (config.data === undefined || bucketOf(SAMPLING_NAME, identity.samplingKey) >= settings.percent) return;
    const allowed = [settings, ...route.shadows].every((rules) => rulesAllow(rules, attributes));
    const withdrawn =
      this.#withdrawn.has(session) || this.#withdrawn.has(callHash) || this.#admission.withdrew(callHash);
    const bar = withdrawn ? "withdrawn" : allowed ? this.#bar(identity) : "rule";
    if (bar) return void this.#ports.metrics.count("recordings", { outcome: bar });

    const header: RecordingHeader = {
      session,
      callHash,
      at,
      protocol: dialectOf(route.protocol).name,
      keep: settings.keep,
      labels: { route: labels.route, region: labels.region, source: labels.source },
    };
    const file = new GrowingFile(this.#disk, recordingPath(recordingsIn(config.data), header));
    const maxBytes = Math.min(MAX_RECORDING_BYTES, (settings.maxMiB * MIB) / 2);
    const recording: Recording = new Recording({
      header,
      file,
      startMs,
      credentials: credentialsOf(arrival.request),
      limit: (bytes) => {
        if (bytes > maxBytes) return "too_long";
        return this.#disk.queuedBytes > MAX_QUEUED_BYTES ? "slow_disk" : undefined;
      },
      ended: (end) => {
        if (!file.dead) this.#ports.metrics.count("recordings", { outcome: end });
        file.flush();
        void this.#disk.lane.run(async () => this.#open.delete(recording));
      },
    });
    this.#open.set(recording, { header, identity, file });
    return recording;
  }

  /** Stops the recordings that may not go on, and sends the rest to the disk. Call it about once a second. */
  tick(): void {
    for (const [recording, { identity, file }] of this.#open) {
      if (this.#admission.withdrew(identity.callHash) && !file.dead) this.withdraw([identity.callHash]);
      const bar = file.dead ? "erased" : this.#bar(identity);
      if (bar) recording.end(bar, this.#ports.clock.now());
      else file.flush();
    }
  }

  /** Erases what this worker is still writing of these sessions or calls, and records no more of them. */
  withdraw(ids: string[]): void {
    for (const id of ids) this.#withdrawn.add(id);
    for (const oldest of this.#withdrawn) if (this.#withdrawn.size > MAX_WITHDRAWN_IDS) this.#withdrawn.delete(oldest);
    for (const [recording, { header, file }] of this.#open) {
      if (!isOfCall(header, ids)) continue;
      recording.end("withdrawn", this.#ports.clock.now());
      file.erase();
    }
  }

  /** Resolves when all that has ended is on disk. */
  written(): Promise<void> {
    return this.#disk.lane.run(async () => {});
  }

  /** Without its controller, a worker would hear of no withdrawal and nothing would expire. */
  #bar({ selector }: Identity): string | undefined {
    const admission = this.#admission;
    if (!admission.leased(this.#ports.clock.now())) return "no_controller";
    if (admission.killed(selector) || admission.killed({ ...selector, feature: "recording" })) return "killed";
    return admission.overloaded ? "overload" : undefined;
  }
}
