// Name look-ups for shadows. libuv runs only two look-ups at a time, so shadows together take one place and leave
// the other to the primary, however slow their DNS is.
import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import type { LookupFunction } from "node:net";

type Resolve = (host: string) => Promise<LookupAddress[]>;

export function oneLookupAtATime(resolve: Resolve = (host) => lookup(host, { all: true })): LookupFunction {
  const pending = new Map<string, Promise<LookupAddress[]>>();
  return (host, options, done) => {
    let answer = pending.get(host);
    if (!answer) {
      answer = Promise.allSettled(pending.values())
        .then(() => resolve(host))
        .finally(() => pending.delete(host));
      pending.set(host, answer);
    }
    answer.then(
      (addresses) => (options.all ? done(null, addresses) : done(null, addresses[0]!.address, addresses[0]!.family)),
      (error: Error) => done(error, []),
    );
  };
}
