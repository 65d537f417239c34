// Known-good config for a whole config file, with `serve` running or not.
import { bless, check, type Blessed, type Check, type Subject } from "../shadow/launch/known-good/check.ts";
import { InputError } from "../media/errors.ts";
import type { Cause } from "../shadow/launch/audit.ts";
import { fieldsIn, type Fields } from "../shadow/launch/known-good/fields.ts";
import { sameAtEachSite } from "./config/control.ts";
import type { Config } from "./config/load.ts";

export interface KnownGoodRequest {
  /** By default, every shadow. */
  shadow?: string;
  /** Each shadow's launch config as the file has it, which `serve` may not have reloaded. */
  file?: Record<string, Fields>;
}

/** What only a running `serve` knows of a shadow. `nextStep` counts from 0. */
export type Observe = (
  shadow: string,
  route: string,
) => Promise<Pick<Subject, "sessions" | "echoes"> & { nextStep: number }>;

const unobserved: Observe = async () => ({ sessions: [], echoes: [], nextStep: 0 });

type Route = Config["routes"][number];

export function shadowsOf(config: Config): { route: Omit<Route, "shadows">; shadow: Route["shadows"][number] }[] {
  return config.routes.flatMap(({ shadows, ...route }) => shadows.map((shadow) => ({ route, shadow })));
}

/** By shadow: all that bears on its test. Addresses, logging and storage do not, and nor do other shadows. */
export function launchFields(config: Config, hashKey: string, shadows = shadowsOf(config)): Record<string, Fields> {
  const { site, workers, attributes, limits, meters, fleet } = config;
  const entries = shadows.map(({ route, shadow: { knownGood, ...shadow } }) => {
    const tested = {
      ...(fleet ? { route: sameAtEachSite(route) } : { site, route }),
      workers,
      attributes,
      limits,
      meters,
      shadow: { ...shadow, knownGood: { url: knownGood.url } },
    };
    // An empty default would read as missing once it is filled.
    const fields = Object.entries(fieldsIn(tested, hashKey)).filter(([, value]) => value !== "{}" && value !== "[]");
    return [shadow.name, Object.fromEntries(fields)];
  });
  return Object.fromEntries(entries);
}

export class KnownGood {
  readonly #config: Config;
  readonly #hashKey: string;
  readonly #observe: Observe;

  constructor(config: Config, hashKey: string, observe: Observe = unobserved) {
    this.#config = config;
    this.#hashKey = hashKey;
    this.#observe = observe;
  }

  check(request: KnownGoodRequest): Promise<Check[]> {
    return this.#each(request, (subject) => check(subject, Date.now()));
  }

  bless(request: KnownGoodRequest, cause: Cause): Promise<Blessed[]> {
    if (shadowsOf(this.#config).length === 0) throw new InputError("no_shadow", "the config has no shadow to bless.");
    return this.#each(request, (subject) => bless(subject, cause, Date.now()));
  }

  #each<Result>(
    { shadow: asked, file }: KnownGoodRequest,
    act: (subject: Subject) => Promise<Result>,
  ): Promise<Result[]> {
    const all = shadowsOf(this.#config);
    const chosen = all.filter(({ shadow }) => asked === undefined || shadow.name === asked);
    if (asked !== undefined && chosen.length === 0) {
      const known = all.map(({ shadow }) => shadow.name).join(", ") || "none";
      throw new InputError("no_such_shadow", `there is no shadow named "${asked}". The config has: ${known}.`);
    }
    const { site, data: folder } = this.#config;
    const launch = launchFields(this.#config, this.#hashKey, chosen);
    const acting = chosen.map(async ({ route, shadow }) => {
      const { name, ramp, percent } = shadow;
      const { nextStep, ...observed } = await this.#observe(name, route.name);
      const step = ramp?.[nextStep] ?? ramp?.at(-1) ?? { percent: percent! };
      const configs = { launch: launch[name]!, file: file?.[name] };
      return act({ shadow, site, step, folder, hashKey: this.#hashKey, ...configs, ...observed });
    });
    return Promise.all(acting);
  }
}
