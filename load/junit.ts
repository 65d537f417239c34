// A run's checks as JUnit XML, for CI servers. A void check is an error, since a skipped one would read as a pass.
import type { RunRecord } from "./run-record.ts";
import type { Verdict } from "./thresholds.ts";

const ELEMENTS = { pass: "system-out", fail: "failure", void: "error" };

const escaped = (text: string): string =>
  text.replace(/\p{Cc}/gu, " ").replace(/[<>&"]/g, (character) => `&#${character.charCodeAt(0)};`);

export function formatJunit({ kind, scenario, checks, durationMs, startedAt }: RunRecord): string {
  const suite = escaped(["load", kind, scenario].filter(Boolean).join("."));
  const count = (wanted: Verdict): number => checks.filter(({ state }) => state === wanted).length;
  const counts = `tests="${checks.length}" failures="${count("fail")}" errors="${count("void")}"`;
  const times = `time="${durationMs / 1000}" timestamp="${new Date(startedAt).toISOString().slice(0, 19)}"`;
  const cases = checks.map(({ name, state, text }) => {
    const message = state === "pass" ? "" : ` message="${escaped(text)}"`;
    const body = `<${ELEMENTS[state]}${message}>${escaped(text)}</${ELEMENTS[state]}>`;
    return `    <testcase classname="${suite}" name="${escaped(name)}">${body}</testcase>\n`;
  });
  return `<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="${suite}" ${counts} ${times}>
${cases.join("")}  </testsuite>
</testsuites>
`;
}
