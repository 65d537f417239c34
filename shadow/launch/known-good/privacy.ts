// Which values of a config may be shown. It errs towards hiding, which costs little: hidden values are still compared.

const PRIVATE_WORD =
  /^(.*(passw(or)?d|passphrase|secret|token|apikey|accesskey|privatekey)|pass|pwd|pin|keys?|salt|secrets|passwords|credentials?|auth|authorization|bearer|cookies?|dsn|signature|headers|subprotocols|webhooks?|instructions?|prompts?|transcripts?|keywords)$/;
const MAX_SHOWN_LENGTH = 100;
/** Generated keys have long runs that mix letters and digits, where model names have dashes. */
const RANDOM_RUN = /(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{16}|\b[sr]k[-_]/i;
/** A user, a query or a fragment. */
const URL_WITH_MORE = /:\/\/.*[@?#]/s;
/** The name in `NAME=value`, `name: value` and `Bearer value`. */
const LABELS = /[\w-]+(?=["']?[=:\s])/g;

export function isPrivateName(name: string): boolean {
  const words = name.replace(/([a-z])([A-Z])/g, "$1 $2").toLowerCase();
  return words.split(/[^a-z]+/).some((word) => PRIVATE_WORD.test(word));
}

export function isPrivateText(text: string): boolean {
  if (text.length > MAX_SHOWN_LENGTH || text.includes("\n")) return true;
  return RANDOM_RUN.test(text) || URL_WITH_MORE.test(text) || (text.match(LABELS) ?? []).some(isPrivateName);
}
