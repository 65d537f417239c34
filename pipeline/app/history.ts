// Keeps a conversation within a size, in a way that suits a prompt cache.
import type { Message } from "../turns/transcript.ts";

/**
 * Past `maxChars`, drops the oldest speech until half is left: one large cut keeps the prefix stable for long, where
 * a sliding window would change it with every turn. Summaries and notes go last.
 */
export function withinSize(history: Message[], maxChars: number): Message[] {
  let chars = history.reduce((sum, { text }) => sum + text.length, 0);
  if (chars <= maxChars) return history;
  const dropped = new Set<Message>();
  for (const message of history.toSorted((a, b) => Number(a.role === "system") - Number(b.role === "system"))) {
    if (chars <= maxChars / 2) break;
    dropped.add(message);
    chars -= message.text.length;
  }
  return history.filter((message) => !dropped.has(message));
}
