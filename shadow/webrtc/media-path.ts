// Whether UDP gets through the router. A sampled call has nothing to fall back on, so while it does not, none is sampled.
import type { Logger } from "../../telemetry/log.ts";

/** One caller may be behind a firewall, or have closed its page. */
const MAX_FAILURES = 3;
const PAUSE_MS = 600_000;

export class MediaPath {
  readonly #log: Logger;
  /** Since the last moment at which any call's media was passing. */
  #failures = 0;
  #retryMs = 0;

  constructor(log: Logger) {
    this.#log = log;
  }

  isBlocked(nowMs: number): boolean {
    return this.#failures >= MAX_FAILURES && nowMs < this.#retryMs;
  }

  works(): void {
    this.#failures = 0;
  }

  failed(nowMs: number): void {
    if (this.isBlocked(nowMs) || ++this.#failures < MAX_FAILURES) return;
    this.#retryMs = nowMs + PAUSE_MS;
    this.#log.error(
      "UDP is not getting through, so for 10 minutes WebRTC calls go straight to their primary and are not shadowed. " +
        "Check webrtc.listen, webrtc.publicAddress and the firewall",
    );
  }
}
