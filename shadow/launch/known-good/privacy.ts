// Which values of a config may be shown. It errs towards hiding, which costs little: hidden values are still compared.
import type { JsonObject } from "../../../media/json.ts";

const PRIVATE_WORD =
  /^(.*(passw(or)?d|passphrase|secret|token|apikeys?|accesskey|privatekey)|pass|passcode|pwd?|pin|jwt|psk|keys?|salt|secrets|passwords|credentials?|auth|authorization|bearer|cookies?|dsn|signature|headers|subprotocols|webhooks?|instructions?|prompts?|transcripts?|keywords)$/;
const MAX_SHOWN_LENGTH = 100;
/** Generated keys have long runs that mix letters and digits, where model names have dashes. */
const RANDOM_RUN = /(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{16}|\b[sr]k[-_]/i;
/** A user, a query or a fragment. */
const URL_WITH_MORE = /:\/\/.*[@?#]/s;
/** The name in `NAME=value`, `name: value` and `Bearer value`. */
const LABELS = /[\w-]+(?=["']?[=:\s])/g;

export const isGenerated = (text: string): boolean => RANDOM_RUN.test(text);

export function isPrivateName(name: string): boolean {
  const words = name.replace(/([a-z])([A-Z])/g, "$1 $2").toLowerCase();
  return words.split(/[^a-z]+/).some((word) => PRIVATE_WORD.test(word));
}

/** Whether all that `holder` has under `key` is private. */
export function isPrivateEntry(holder: JsonObject, key: string): boolean {
  // As in { name: API_KEY, value: ... }, and in a Kubernetes Secret.
  if (key === "value") return isPrivateName(String(holder.name ?? holder.key));
  if (key === "data" || key === "stringData") return holder.kind === "Secret";
  // A count of tokens is worth showing.
  return isPrivateName(key) || (/tokens$/i.test(key) && !["number", "bigint"].includes(typeof holder[key]));
}

export function isPrivateText(text: string): boolean {
  if (text.length > MAX_SHOWN_LENGTH || text.includes("\n")) return true;
  return isGenerated(text) || URL_WITH_MORE.test(text) || (text.match(LABELS) ?? []).some(isPrivateName);
}
