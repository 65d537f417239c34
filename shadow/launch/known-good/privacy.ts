// Which values of a config may be shown. It errs towards hiding, which costs little: hidden values are still compared.
import type { JsonObject } from "../../../media/json.ts";

const PRIVATE_WORD =
  /^(.*(passw(or)?d|passphrase|secret|token|apikeys?|accesskey|privatekey)|pass|passcode|pwd?|pin|jwt|psk|keys?|salt|secrets|passwords|credentials?|auth|authorization|bearer|cookies?|dsn|signature|headers|subprotocols|webhooks?|instructions?|prompts?|transcripts?|keywords)$/;
/** A secret may lie under any name, so text is shown only under a name that ends in one of these. */
const PLAIN_WORD =
  /^(model|voice|version|image|tag|engine|name|type|kind|mode|format|encoding|codec|protocol|language|locale|effort|level|eagerness|region|site|source|host|url|path)s?$/;
const QUANTITY = /^\d+(\.\d+)? ?(ms|s|m|h|d|%|[KMG]i?B?)?$/;
const MAX_SHOWN_LENGTH = 100;
/** Generated keys have long runs that mix letters and digits, where model names have dashes. */
const RANDOM_RUN = /(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{16}|\b[sr]k[-_]/i;
/** A user, a query or a fragment. */
const URL_WITH_MORE = /:\/\/.*[@?#]/s;
/** The name in `NAME=value`, `name: value` and `Bearer value`. */
const LABELS = /[\w-]+(?=["']?[=:\s])/g;

export const isGenerated = (text: string): boolean => RANDOM_RUN.test(text);

function wordsIn(name: string): string[] {
  const spaced = name.replace(/([a-z])([A-Z])/g, "$1 $2").toLowerCase();
  return spaced.match(/[a-z]+/g) ?? [];
}

export const isPrivateName = (name: string): boolean => wordsIn(name).some((word) => PRIVATE_WORD.test(word));

/** In { name: API_KEY, value: ... } the value goes by the name beside it. */
export function nameOfEntry(holder: JsonObject, key: string): string {
  return key === "value" ? String(holder.name ?? holder.key) : key;
}

/** Whether all that `holder` has under `key` is private. */
export function isPrivateEntry(holder: JsonObject, key: string): boolean {
  // As in a Kubernetes Secret.
  if (key === "data" || key === "stringData") return holder.kind === "Secret";
  // A count of tokens is worth showing.
  return (
    isPrivateName(nameOfEntry(holder, key)) ||
    (/tokens$/i.test(key) && !["number", "bigint"].includes(typeof holder[key]))
  );
}

export function isPrivateText(text: string, name: string): boolean {
  if (!PLAIN_WORD.test(wordsIn(name).at(-1) ?? "") && !QUANTITY.test(text)) return true;
  if (text.length > MAX_SHOWN_LENGTH || text.includes("\n")) return true;
  return isGenerated(text) || URL_WITH_MORE.test(text) || (text.match(LABELS) ?? []).some(isPrivateName);
}
