// Asks a candidate's config URLs what its engines really run.
import { text as readText } from "node:stream/consumers";
import { isShallow } from "../../../media/dialects/fields.ts";
import { isObject, parseObject } from "../../../media/json.ts";
import { MIB } from "../../../media/units.ts";
import type { Pool } from "./drift.ts";
import { fieldsIn } from "./fields.ts";
import type { KnownGoodSettings } from "./settings.ts";

const TIMEOUT_MS = 5000;
/** The answer is read in the process that also takes kills. */
const MAX_BYTES = MIB;

class Unusable extends Error {}

async function* bounded(body: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
  let bytes = 0;
  for await (const chunk of body) {
    if ((bytes += chunk.length) > MAX_BYTES) throw new Unusable("its answer is over 1 MiB");
    yield chunk;
  }
}

/** The answer is `{ engines: { NAME: CONFIG } }`, or the config of the one engine behind the URL. */
async function enginesAt(
  url: URL,
  headers: Record<string, string>,
  engineHeader: string,
): Promise<[string, unknown][]> {
  // A redirect would lead to a host that the config does not name.
  const response = await fetch(url, { headers, redirect: "manual", signal: AbortSignal.timeout(TIMEOUT_MS) });
  const text = response.body ? await readText(bounded(response.body)) : "";
  if (!response.ok) throw new Unusable(`it answered HTTP ${response.status}`);
  const answer = parseObject(text);
  if (!answer || !isShallow(answer)) throw new Unusable("its answer is not a JSON object");
  if (!isObject(answer.engines)) return [[response.headers.get(engineHeader) ?? url.host + url.pathname, answer]];
  if (Object.keys(answer.engines).length === 0) throw new Unusable("it lists no engine");
  return Object.entries(answer.engines);
}

/** Other messages may quote the URL, which may hold a key. */
function causeOf(error: Error & { cause?: NodeJS.ErrnoException }): string {
  if (error instanceof Unusable) return error.message;
  return error.name === "TimeoutError" ? `no answer in ${TIMEOUT_MS / 1000} s` : (error.cause?.code ?? error.name);
}

/** `unread` has a sentence for each URL that gave nothing. */
export async function readEngines(
  { url: urls, headers }: KnownGoodSettings,
  engineHeader: string,
  hashKey: string,
): Promise<{ engines: Pool; unread: string[] }> {
  const answers = await Promise.allSettled(urls.map((url) => enginesAt(new URL(url), headers, engineHeader)));
  const engines = new Map<string, Pool[string]>();
  const unread: string[] = [];
  answers.forEach((answer, index) => {
    const { host } = new URL(urls[index]!);
    if (answer.status === "rejected") {
      return void unread.push(`The config URL at ${host} cannot be read: ${causeOf(answer.reason)}.`);
    }
    for (const [given, config] of answer.value) {
      const name = given.replace(/\p{C}/gu, "?");
      // Two pools may each have an e1.
      engines.set(engines.has(name) ? `${name}@${host}#${index + 1}` : name, fieldsIn(config, hashKey));
    }
  });
  return { engines: Object.fromEntries(engines), unread };
}
