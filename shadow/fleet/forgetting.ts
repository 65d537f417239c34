// Has the other routers erase a call. Each may have a store, a spool and recordings of its own.
import type { Link } from "./link.ts";
import type { Erased } from "./messages.ts";
import type { Member } from "./roster.ts";

const ERASE_WAIT_MS = 60_000;

export function eraseAt(link: Link, routers: Member[], ids: string[]): Promise<Erased[]> {
  const heard = new Set(link.roster.shadowing().map(({ id }) => id));
  const failed = (text: string): Erased => ({ ids: [], sessions: [], recordings: 0, unfinished: [text] });
  const answers = routers.map(async ({ id, name }) => {
    const answer = heard.has(id) ? await link.ask(id, { kind: "forget", ids }, ERASE_WAIT_MS) : undefined;
    const erased = answer?.result as Erased | undefined;
    if (!erased) return failed(`Router ${name} did not confirm. Try again, or run \`forget\` there.`);
    return { ...erased, unfinished: erased.unfinished.map((text) => `On ${name}: ${text}`) };
  });
  return Promise.all(answers);
}
