// Checks the flags of `doctor`, runs it, and prints what it found.
import { existsSync } from "node:fs";
import { z } from "zod";
import { loadSettings } from "../../load/settings.ts";
import { InputError } from "../../media/errors.ts";
import { isObject, type JsonObject } from "../../media/json.ts";
import { duration } from "../../media/units.ts";
import { readConfigFiles } from "../../shadow/router/context.ts";
import { type Config, loadConfig } from "../config/load.ts";
import { suggest } from "../config/problems.ts";
import { Source } from "../config/source.ts";
import { EXIT } from "../exit-codes.ts";
import { headersFromFlags } from "../load/scenario.ts";
import { examine } from "./examine.ts";
import { formatResults } from "./text.ts";

export interface DoctorFlags {
  config: string;
  route?: string;
  header?: string[];
  path?: string;
  session?: string;
  timeout: string;
  json?: boolean;
}

const checked = z.object({
  header: loadSettings.shape.headers,
  path: z
    .string()
    .regex(/^\/[!"$-~]*$/, "expected a path that starts with /, without spaces or #")
    .optional(),
  timeout: duration.pipe(z.number().min(1, "expected a duration above 0").max(600_000, "expected 10m at most")),
});

function messagesIn(file: string): JsonObject[] {
  if (!existsSync(file)) throw new InputError("bad_flag", `--session: ${file} does not exist.`);
  const source = new Source(file);
  const messages = [source.value()].flat();
  if (messages.every(isObject)) return messages;
  throw source.error([
    { path: [], text: "expected a caller's first message as it is on the wire, or a list of messages" },
  ]);
}

function chosenRoutes({ routes }: Config, { route, header, path, session }: DoctorFlags): Config["routes"] {
  const names = routes.map(({ name }) => name);
  if (route !== undefined && !names.includes(route)) {
    throw new InputError("bad_flag", `--route: there is no route "${route}". ${suggest(route, names, "routes")}`);
  }
  // One route's credentials must not go to another's backend.
  if (route === undefined && routes.length > 1 && (header ?? path ?? session) !== undefined) {
    throw new InputError(
      "bad_flag",
      `--header, --path and --session describe one route's caller. Add --route with one of ${names.join(", ")}.`,
    );
  }
  return routes.filter(({ name }) => name === (route ?? name));
}

export async function runDoctor(flags: DoctorFlags): Promise<void> {
  const { data, error } = checked.safeParse({ ...flags, header: headersFromFlags(flags.header ?? []) });
  if (error) throw new InputError("bad_flag", `--${String(error.issues[0]!.path[0])}: ${error.issues[0]!.message}`);
  const { header: headers, path, timeout } = data;
  const config = loadConfig(flags.config);
  const caller = { headers, path, messages: flags.session === undefined ? [] : messagesIn(flags.session) };
  const { trust } = readConfigFiles({ settings: config, meters: config.meters, configHash: config.hash, callKey: "" });
  const examination = { site: config.site, webrtc: config.webrtc !== undefined, trust, caller, timeoutMs: timeout };
  const legs = (await Promise.all(chosenRoutes(config, flags).map((route) => examine(route, examination)))).flat();
  const ok = legs.every(({ state }) => state !== "failed");
  console.log(flags.json ? JSON.stringify({ ok, legs }, undefined, 2) : formatResults(legs));
  process.exitCode = ok ? EXIT.good : EXIT.failed;
}
