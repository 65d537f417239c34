// The whole product on loopback: a simulated primary and candidate behind the real `serve`.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import type { DialectName } from "../../media/dialects/registry.ts";
import { DIALECTS } from "../../media/dialects/registry.ts";
import { formatAddress } from "../../media/units.ts";
import { type Config, loadConfig } from "../config/load.ts";
import { serve, type Serving } from "../serve.ts";
import { type Backend, type BackendSettings, startBackend } from "./backend.ts";

export interface Side {
  protocol: DialectName;
  backend: BackendSettings;
}

export interface StackOptions {
  /** Gets the config file and the data, which outlive the stack. */
  folder: string;
  primary: Side;
  candidate: Side;
  /** The shadow's entry in the config, but for its URL and protocol: a `percent` or a `ramp`, gates, and so on. */
  shadow: { name: string } & Record<string, unknown>;
  /** Further keys of the config. */
  more?: object;
}

export interface Stack {
  /** Where callers connect. */
  url: string;
  configFile: string;
  config: Config;
  serving: Serving;
  primary: Backend;
  candidate: Backend;
  /** Resolves when every process has gone. */
  close(): Promise<void>;
}

/**
 * Here the backends share a few cores with the router and the callers, so late frames say more of the machine than of
 * the candidate. These are keys of a shadow's config.
 */
export const DESPITE_A_BUSY_MACHINE = {
  judge: { gates: { lateFrames: { enabled: false } } },
  launch: { limits: { lateFrames: 100 } },
};

type Running = Pick<Side, "protocol"> & Pick<Backend, "url" | "configUrl">;

/** Returns the file. */
export function writeConfig(
  folder: string,
  shadow: StackOptions["shadow"],
  primary: Running,
  candidate: Running,
  more: object = {},
): string {
  const { protocol, url, configUrl } = candidate;
  const knownGood = { url: configUrl, every: "1s" };
  const shadows = [{ ...shadow, url: url + DIALECTS[protocol].defaultPath, protocol, knownGood }];
  const config = {
    listen: "127.0.0.1:0",
    admin: { listen: "127.0.0.1:0" },
    data: "./data",
    site: "us-east",
    workers: 1,
    logLevel: "warn",
    routes: [{ name: "voice", protocol: primary.protocol, primary: { url: primary.url }, shadows }],
    ...more,
  };
  const file = join(folder, "understudy.yaml");
  writeFileSync(file, stringify(config));
  return file;
}

export async function startStack(options: StackOptions): Promise<Stack> {
  const starting = [startBackend(options.primary.backend), startBackend(options.candidate.backend)] as const;
  let serving: Serving | undefined;

  async function close(): Promise<void> {
    try {
      await serving?.close();
    } finally {
      await Promise.allSettled(starting.map(async (backend) => (await backend).close()));
    }
  }

  try {
    const [primary, candidate] = await Promise.all(starting);
    const configFile = writeConfig(
      options.folder,
      options.shadow,
      { ...options.primary, ...primary },
      { ...options.candidate, ...candidate },
      options.more,
    );
    const config = loadConfig(configFile);
    serving = await serve(config);
    return { url: `ws://${formatAddress(serving.address)}`, configFile, config, serving, primary, candidate, close };
  } catch (error) {
    await close();
    throw error;
  }
}
