// PromQL over the metric catalogue. A metric or a label that the code does not emit is a type error here.
import { CATALOGUE, type KeyOfType, type LabelsOf, type MetricKey } from "../../telemetry/metrics/catalogue.ts";
import { LEG_ENDS } from "../../telemetry/records.ts";

type Label<Key extends MetricKey> = keyof LabelsOf<Key> & string;
/** Each value is a regular expression that the label must match; after a leading `!`, one that it must not. */
type Where<Key extends MetricKey> = Partial<Record<Label<Key> | "le", string>>;

export interface Query {
  expr: string;
  /** The labels that tell its series apart. */
  by: string[];
}

/** The ends of a leg that are somebody's fault, as a regular expression. */
export const FAILED_ENDS = [
  ...Object.entries(LEG_ENDS).flatMap(([end, against]) => (against === "backend" ? end : [])),
  "router_fault",
].join("|");

/** Prometheus 3 spells the bound 0 as 0.0. */
const ON_TIME = "0|0.0";

export class Queries {
  readonly #window: string;
  readonly #variables: readonly string[];

  /** Each of `variables` filters every metric that has a label of its name. */
  constructor(window: string, variables: readonly string[] = []) {
    this.#window = window;
    this.#variables = variables;
  }

  series<Key extends MetricKey>(key: Key, where: Where<Key> = {}, suffix: string = ""): string {
    const { name, labels } = CATALOGUE[key];
    const chosen = labels.filter((label) => this.#variables.includes(label)).map((label) => `${label}=~"$${label}"`);
    const fixed = Object.entries<string | undefined>(where).map(([label, pattern = ""]) =>
      pattern.startsWith("!") ? `${label}!~"${pattern.slice(1)}"` : `${label}=~"${pattern}"`,
    );
    const matchers = [...chosen, ...fixed].join(", ");
    return name + suffix + (matchers && `{${matchers}}`);
  }

  /** For a gauge to which each router adds its own part. */
  sum<Key extends KeyOfType<"gauge">>(key: Key, by: Label<Key>[], where?: Where<Key>): Query {
    return { expr: `sum by (${by.join(", ")}) (${this.series(key, where)})`, by };
  }

  /** For a gauge that each router repeats. */
  max<Key extends KeyOfType<"gauge">>(key: Key, by: Label<Key>[], where?: Where<Key>): Query {
    return { expr: `max by (${by.join(", ")}) (${this.series(key, where)})`, by };
  }

  /** Present for a minute after a series of the gauge appears or takes a new value. */
  changes(key: KeyOfType<"gauge">): Query {
    const by = [...CATALOGUE[key].labels];
    const value = (when: string): string => `max by (${by.join(", ")}) (${this.series(key)}${when})`;
    // Grafana draws no annotation for a value of 0, and a share may fall to 0.
    return { expr: `1 + (${value("")} unless ${value("")} == ${value(" offset 1m")})`, by };
  }

  rate<Key extends KeyOfType<"counter">>(key: Key, by: Label<Key>[], where?: Where<Key>): Query {
    return { expr: this.#rate(this.series(key, where), by), by };
  }

  /** The part of a counter that matches `part`. It is 0 while only the rest grows, and absent while nothing does. */
  share<Key extends KeyOfType<"counter">>(key: Key, by: Label<Key>[], part: Where<Key>, where?: Where<Key>): Query {
    const all = this.rate(key, by, where).expr;
    return { expr: `(${this.rate(key, by, { ...where, ...part }).expr} or 0 * ${all}) / (${all} > 0)`, by };
  }

  /** Buckets are summed first, so that no percentile is ever averaged. */
  quantile<Key extends KeyOfType<"histogram">>(q: number, key: Key, by: Label<Key>[], where?: Where<Key>): Query {
    return { expr: `histogram_quantile(${q}, ${this.#rate(this.series(key, where, "_bucket"), [...by, "le"])})`, by };
  }

  mean<Key extends KeyOfType<"histogram">>(key: Key, by: Label<Key>[], where?: Where<Key>): Query {
    return this.#perSample(key, this.series(key, where, "_sum"), by, where);
  }

  lateShare(by: Label<"late">[], where?: Where<"late">): Query {
    const onTime = this.series("late", { ...where, le: ON_TIME }, "_bucket");
    return { expr: `1 - ${this.#perSample("late", onTime, by, where).expr}`, by };
  }

  #perSample<Key extends MetricKey>(key: Key, series: string, by: string[], where?: Where<Key>): Query {
    return { expr: `${this.#rate(series, by)} / (${this.#rate(this.series(key, where, "_count"), by)} > 0)`, by };
  }

  #rate(series: string, by: string[]): string {
    return `sum by (${by.join(", ")}) (rate(${series}[${this.#window}]))`;
  }
}
