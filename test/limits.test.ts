// Input past a stated limit is refused by its size or shape, before the work or memory that it asks for is spent.
// The limits on messages, frames, offers and queues are tested beside the code that holds them.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readSteps } from "../load/replay/read.ts";
import { SRTP_AES_CM } from "../media/webrtc/srtp-profiles.ts";
import { Srtp } from "../media/webrtc/srtp.ts";
import { ticketPort } from "../media/webrtc/ticket.ts";
import { description } from "../shadow/taps/description.ts";
import { scratchFolder } from "./support/recorded.ts";

test.each([
  ["a time that would never come", '{"t":1e300,"end":"closed"}', /line 2 is damaged/],
  ["a sample rate of 0", '{"t":0,"from":"caller","audioFormat":{"encoding":"pcm16","rate":0}}', /line 2 is damaged/],
  ["gigabytes of speech", `{"t":0,"from":"caller","speech":"${"1".repeat(4e6)}"}`, /line 2 is damaged/],
  ["an event without its fields", '{"t":0,"from":"caller","event":{"kind":"start"}}', /line 2 is damaged/],
  ["a line that does not end", " ".repeat(5e6), /line is too long/],
])("a recording with %s is refused", async (_name, line, cause) => {
  const path = join(scratchFolder(), "call.jsonl");
  writeFileSync(path, `{}\n${line}\n`);
  const readAll = async () => {
    for await (const steps of readSteps(path)) expect(steps).toEqual([]);
  };
  await expect(readAll()).rejects.toThrow(cause);
});

test("a tap's tool that is nested too deeply to be written out again is refused", () => {
  const parameters = JSON.parse(`${'{"a":'.repeat(9000)}1${"}".repeat(9000)}`);
  const { error } = description.safeParse({ tools: [{ name: "weather", parameters }] });
  expect(error.issues).toMatchObject([{ message: "expected at most 64 levels" }]);
});

test("an oversized SRTP packet or ticket is not decrypted", () => {
  const srtp = new Srtp(SRTP_AES_CM, { key: Buffer.alloc(16), salt: Buffer.alloc(14) });
  expect(srtp.protectRtp(Buffer.alloc(1000, 0x80))).toBe(true);
  expect(srtp.protectRtp(Buffer.alloc(60_000, 0x80).fill(1, 3, 4))).toBe(false);
  expect([ticketPort("A".repeat(180)), ticketPort("A".repeat(181))]).toEqual([0, undefined]);
});
