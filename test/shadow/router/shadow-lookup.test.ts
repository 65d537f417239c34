import { expect, test } from "vitest";
import { oneLookupAtATime } from "../../../shadow/router/shadow-lookup.ts";
import { eventually } from "../../support/peers.ts";

test("shadows share one look-up for a host, and never run two at once", async () => {
  const asked = [];
  const answers = [];
  const lookup = oneLookupAtATime((host) => new Promise((resolve, reject) => asked.push({ host, resolve, reject })));
  for (const host of ["a.test", "a.test", "b.test"])
    lookup(host, {}, (error, ip) => answers.push(error?.message ?? ip));
  await eventually(() => expect(asked).toMatchObject([{ host: "a.test" }]));
  asked[0].reject(new Error("timed out"));
  await eventually(() => asked[1].resolve([{ address: "127.0.0.2", family: 4 }]));
  await eventually(() => expect(answers).toEqual(["timed out", "timed out", "127.0.0.2"]));
});
