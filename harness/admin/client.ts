// How commands reach a running `serve`. It loads little, since `kill` starts here.
import type { IncomingMessage } from "node:http";
import { hostname } from "node:os";
import { text as readText } from "node:stream/consumers";
import type { Command } from "commander";
import { InputError, messageOf } from "../../media/errors.ts";
import { isObject, parseObject } from "../../media/json.ts";
import { DataFolder } from "../data-folder.ts";

export interface AdminOptions {
  config: string;
  admin?: string;
}

export function configOption(command: Command): Command {
  return command.option("-c, --config <file>", "the config, in YAML or JSON", "understudy.yaml");
}

export function adminOptions(command: Command): Command {
  return configOption(command).option(
    "--admin <url>",
    "the admin API's URL, in place of a config; set UNDERSTUDY_TOKEN",
  );
}

/** Who the audit log says made a change. */
export function ownName(): string {
  return process.env.UNDERSTUDY_ACTOR ?? `${process.env.USER ?? "cli"}@${hostname()}`;
}

const DEFAULT_TIMEOUT_MS = 30_000;

/** Requests throw an `InputError` with the server's code, or with `not_running` if nothing is listening. */
export class AdminClient {
  readonly url: string;
  readonly #token: string;

  constructor(url: string, token: string) {
    this.url = url.replace(/\/+$/, "");
    this.#token = token;
  }

  /** It holds the token, in the part of a URL that a browser never sends. */
  get consoleLink(): string {
    return `${this.url}/#/launch?token=${encodeURIComponent(this.#token)}`;
  }

  get<Answer>(path: string, timeoutMs: number = DEFAULT_TIMEOUT_MS): Promise<Answer> {
    return this.#call("GET", path, undefined, timeoutMs);
  }

  post<Answer>(path: string, body: object = {}, timeoutMs: number = DEFAULT_TIMEOUT_MS): Promise<Answer> {
    return this.#call("POST", path, JSON.stringify(body), timeoutMs);
  }

  async #call<Answer>(method: string, path: string, body: string | undefined, timeoutMs: number): Promise<Answer> {
    const { request } = this.url.startsWith("https:") ? await import("node:https") : await import("node:http");
    const headers = { authorization: `Bearer ${this.#token}`, "x-understudy-actor": encodeURIComponent(ownName()) };
    const signal = AbortSignal.timeout(timeoutMs);
    const where = new URL(this.url).origin;
    let response: IncomingMessage;
    let text: string;
    try {
      response = await new Promise((resolve, reject) => {
        request(this.url + path, { method, headers, signal, agent: false }, resolve)
          .on("error", reject)
          .end(body);
      });
      text = await readText(response);
    } catch (cause) {
      if ((cause as NodeJS.ErrnoException).code === "ECONNREFUSED") throw notRunning(`at ${where}`);
      const why = signal.aborted ? `no answer in ${timeoutMs / 1000} s` : messageOf(cause);
      const code = signal.aborted ? "admin_silent" : "admin_unreachable";
      throw new InputError(code, `cannot reach the admin API at ${where}: ${why}.`, { cause });
    }
    const answer = parseObject(text);
    if (answer && response.statusCode === 200) return answer as Answer;
    const { code, message } = isObject(answer?.error) ? answer.error : {};
    if (typeof code === "string" && typeof message === "string") throw new InputError(code, message);
    const fix = "Use the address in `admin.listen`, not the one that callers use.";
    throw new InputError("not_admin", `${where} is not an admin API (HTTP ${response.statusCode}). ${fix}`);
  }
}

export async function connect({ config, admin }: AdminOptions): Promise<AdminClient> {
  if (admin === undefined) {
    const { locateData } = await import("../config/locate.ts");
    const folder = new DataFolder(locateData(config));
    const running = folder.running();
    if (!running) throw notRunning(`on ${folder.path}`);
    return new AdminClient(running.adminUrl, folder.adminToken() ?? "");
  }
  if (!/^https?:$/.test(URL.parse(admin)?.protocol ?? "")) {
    throw new InputError("bad_admin_url", "--admin takes a URL, such as http://127.0.0.1:9464.");
  }
  const token = process.env.UNDERSTUDY_TOKEN?.trim();
  if (token) return new AdminClient(admin, token);
  throw new InputError("no_token", "--admin needs UNDERSTUDY_TOKEN. Set it from admin.token in the data folder.");
}

function notRunning(where: string): InputError {
  return new InputError("not_running", `nothing is serving ${where}. Start it with \`understudy serve\`.`);
}
