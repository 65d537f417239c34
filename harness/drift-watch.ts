// Keeps checking each shadow while `serve` runs, and has launch control hold any that does not pass.
import { messageOf } from "../media/errors.ts";
import type { Cause } from "../shadow/launch/audit.ts";
import type { Controller } from "../shadow/launch/controller.ts";
import type { Blessed, Check } from "../shadow/launch/known-good/check.ts";
import { isUnderWay } from "../shadow/launch/ramp-state.ts";
import type { Config } from "./config/load.ts";
import { KnownGood, shadowsOf, type KnownGoodRequest, type Observe } from "./known-good.ts";
import type { Workers } from "./workers.ts";

export const HOLD = "known-good";
const TICK_MS = 100;

export interface DriftWatchParts {
  config: () => Config;
  hashKey: string;
  controller: Controller;
  workers: Workers;
  /** Passes blessings on to other routers, and resolves to warnings. */
  share?(): Promise<string[]>;
}

function holdText({ problems: [first, ...more] }: Check): string | undefined {
  return first && `${first}${more.length > 0 ? ` \`understudy config check\` lists ${more.length} more.` : ""}`;
}

export class DriftWatch {
  readonly #parts: DriftWatchParts;
  readonly #timer = setInterval(() => this.#tick(), TICK_MS);
  /** By shadow. `of` names the config and the step that were checked, so a change to either is checked at once. */
  readonly #latest = new Map<string, { of: string; atMs: number; done: boolean }>();
  readonly #checks = new Map<string, Check>();
  /** By shadow: when the check that set its hold began. A slow check must not undo a later one. */
  readonly #appliedMs = new Map<string, number>();

  constructor(parts: DriftWatchParts) {
    this.#parts = parts;
    // Holds are not saved, and a ramp that drift held before a restart must not slip on before the first check.
    for (const { name } of this.#shadows()) {
      const { launch } = parts.controller.shadow(name);
      if (launch && isUnderWay(launch.phase)) parts.controller.hold(name, HOLD, "Drift is being checked.");
    }
    this.#tick();
  }

  async check(request: KnownGoodRequest): Promise<Check[]> {
    const [checks] = await Promise.all([this.#knownGood().check(request), this.refresh(request.shadow)]);
    return checks;
  }

  async bless(request: KnownGoodRequest, cause: Cause): Promise<Blessed[]> {
    const blessed = await this.#knownGood().bless(request, cause);
    for (const { shadow, text } of blessed)
      this.#parts.controller.audit.record({ ...cause, action: "bless", shadow, text });
    const [warnings = []] = await Promise.all([this.#parts.share?.(), this.refresh(request.shadow)]);
    return blessed.map((it) => ({ ...it, warnings: [...it.warnings, ...warnings] }));
  }

  /** Brings the hold of one shadow, or of all, up to date. */
  async refresh(shadow: string | undefined): Promise<void> {
    const names = this.#shadows().map(({ name }) => name);
    await Promise.all(names.filter((name) => name === (shadow ?? name)).map((name) => this.#look(name)));
  }

  /** What the latest finished check found. It asks no engine. */
  lastCheck(shadow: string): Check | undefined {
    return this.#checks.get(shadow);
  }

  close(): void {
    clearInterval(this.#timer);
  }

  #tick(): void {
    for (const { name, knownGood } of this.#shadows()) {
      const latest = this.#latest.get(name);
      const due = latest?.done && performance.now() - latest.atMs >= knownGood.every;
      if (due || latest?.of !== this.#situation(name)) void this.#look(name);
    }
  }

  async #look(shadow: string): Promise<void> {
    const look = { of: this.#situation(shadow), atMs: performance.now(), done: false };
    this.#latest.set(shadow, look);
    const keep = ([check]: Check[]): string | undefined => {
      this.#checks.set(shadow, check!);
      return holdText(check!);
    };
    const text = await this.#knownGood().check({ shadow }).then(keep, messageOf);
    look.done = true;
    if (look.atMs < (this.#appliedMs.get(shadow) ?? 0) || !this.#shadows().some(({ name }) => name === shadow)) return;
    this.#appliedMs.set(shadow, look.atMs);
    this.#parts.controller.hold(shadow, HOLD, text);
  }

  /** Those that launch control knows too. During a reload it is a moment ahead of the config in force. */
  #shadows() {
    const { config, controller } = this.#parts;
    const { shares } = controller.policy();
    return shadowsOf(config()).flatMap(({ shadow }) => (Object.hasOwn(shares, shadow.name) ? [shadow] : []));
  }

  #situation(shadow: string): string {
    const { config, controller } = this.#parts;
    return `${config().hash} ${controller.policy().shares[shadow]?.step}`;
  }

  #knownGood(): KnownGood {
    const { config, hashKey, controller, workers } = this.#parts;
    const observe: Observe = async (shadow, route) => {
      const { launch } = controller.shadow(shadow);
      const echoes = (await workers.echoes()).filter((echo) => echo.shadow === shadow);
      const nextStep = launch && isUnderWay(launch.phase) ? launch.step : 0;
      return { sessions: controller.recentSessions(route), echoes, nextStep };
    };
    return new KnownGood(config(), hashKey, observe);
  }
}
