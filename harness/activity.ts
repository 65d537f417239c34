// Reads the workers' counts as they arrive, for what `status` must notice: sessions without labels, and a share that
// is above 0 while nothing reaches the shadow.
import type { ShadowStatus } from "../shadow/launch/status.ts";
import { FRAME_COUNTS, type MetricsDelta } from "../telemetry/metrics/collector.ts";
import { PRIMARY } from "../telemetry/records.ts";
import type { Batch } from "../telemetry/store/batch.ts";

/** Three seconds of callers' audio: more than a shadow that is merely starting would miss. */
const LEAST_FRAMES = 150;
/** The chance that sampling alone explains the silence. */
const MOST_CHANCE = 0.01;

const CAUSES: Record<string, string> = {
  sampled: "were sampled, so check the shadow's URL, credentials and protocol",
  rule: "failed its include or exclude rules",
  site: "found no URL for this site",
  share: "fell outside its share or regions",
  cap: "met maxSessions",
  overload: "met an overloaded router",
  no_udp: "could not have sent their media through the router, so check webrtc.listen and webrtc.publicAddress",
  other_media: "offered video or further tracks, which the router does not carry",
  no_controller: "came while the controller was silent",
};

/** What has happened since a frame last reached a shadow. */
interface Drought {
  /** The route's count of callers' frames when it began. */
  routeFrames: number;
  /** Sampling decisions, by reason. */
  sessions: Map<string, number>;
}

export class Activity {
  #sessions = 0;
  readonly #unlabelled: Record<string, number> = { region: 0, source: 0 };
  readonly #routeFrames = new Map<string, number>();
  readonly #droughts = new Map<string, Drought>();

  batch({ events }: Batch): void {
    this.#sessions += events.filter(({ kind, labels }) => kind === "open" && labels.leg === PRIMARY).length;
  }

  metrics({ series, frames }: MetricsDelta): void {
    for (const { key, labels, values } of series) {
      const [route, subject, reason] = labels as [string, string, string];
      if (key === "sessionsUnlabelled") this.#unlabelled[subject] = (this.#unlabelled[subject] ?? 0) + values[0]!;
      if (key !== "samplingDecisions" || !(reason in CAUSES)) continue;
      const drought = this.#droughts.get(subject) ?? { routeFrames: this.#framesOf(route), sessions: new Map() };
      drought.sessions.set(reason, (drought.sessions.get(reason) ?? 0) + values[0]!);
      this.#droughts.set(subject, drought);
    }
    for (const { labels, values } of frames) {
      const [route, leg] = labels as [string, string];
      const count = values[FRAME_COUNTS.in.all]!;
      if (leg === PRIMARY) this.#routeFrames.set(route, this.#framesOf(route) + count);
      else if (count > 0) this.#droughts.delete(leg);
    }
  }

  /** Since `serve` started. The shares are fractions, absent before the first session. */
  sessions(): { total: number; unlabelled?: Record<string, number> } {
    const total = this.#sessions;
    const shares = Object.entries(this.#unlabelled).map(([label, count]) => [label, Math.min(1, count / total)]);
    return { total, unlabelled: total === 0 ? undefined : Object.fromEntries(shares) };
  }

  alerts(shadows: ShadowStatus[]): string[] {
    return shadows.flatMap(({ name, route, percent, killed }) => {
      const drought = this.#droughts.get(name);
      if (!drought || killed || percent === 0) return [];
      const counts = [...drought.sessions].toSorted(([, a], [, b]) => b - a);
      const sessions = counts.reduce((sum, [, count]) => sum + count, 0);
      const byChance = !drought.sessions.has("sampled") && (1 - percent / 100) ** sessions > MOST_CHANCE;
      if (byChance || this.#framesOf(route) - drought.routeFrames < LEAST_FRAMES) return [];
      const causes = counts.map(([reason, count]) => `${count} ${CAUSES[reason]}`).join("; ");
      return [`${name} has a share of ${percent}%, but no frames reach it. Of the latest sessions, ${causes}.`];
    });
  }

  #framesOf(route: string): number {
    return this.#routeFrames.get(route) ?? 0;
  }
}
