import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { parse } from "yaml";
import { jsonSchemaOf } from "../../harness/config/json-schema.ts";
import { loadConfig } from "../../harness/config/load.ts";
import { locateData } from "../../harness/config/locate.ts";
import { configSchema } from "../../harness/config/schema.ts";
import { TEMPLATE } from "../../harness/config/template.ts";

const EXAMPLE = `listen: 127.0.0.1:8080
admin: { listen: 127.0.0.1:9464 }
data: ./understudy-data        # relative to this file
site: us-east
workers: 1                     # default: one per core
routes:
  - name: voice
    path: /                    # prefix; the default
    protocol: openai-realtime
    primary: { url: "ws://127.0.0.1:9001" }   # no path here: the caller's path and query are kept
    shadows:
      - name: next
        url: ws://127.0.0.1:9002/v1/live/sessions
        protocol: openai-live  # default: the route's
        session: { model: gpt-live-1.1 }      # laid over the sanitised session settings
        headers: { authorization: "Bearer \${CANDIDATE_KEY}" }
        percent: 100           # fixed share; or instead:
        # ramp: [{ percent: 1, hold: 10m, sessions: 50 }, { percent: 10, hold: 30m }, { percent: 50 }]
`;
const SECRET = "hunter2";
const folder = mkdtempSync(join(tmpdir(), "config-"));
const file = join(folder, "understudy.yaml");
afterAll(() => rmSync(folder, { recursive: true }));

function load(text, env = {}, secrets = true) {
  writeFileSync(file, text);
  return loadConfig(file, { env: { CANDIDATE_KEY: SECRET, ...env }, secrets });
}

function errorOf(...args: Parameters<typeof load>) {
  try {
    load(...args);
  } catch (error) {
    expect(error.name).toBe("InputError");
    expect(error.message).not.toContain(SECRET);
    return error.message.replaceAll(file, "FILE");
  }
  throw new Error("the config was accepted");
}

const shadowOf = (config) => config.routes[0].shadows[0];

test("the example loads, with a fixed share or with its ramp", () => {
  const config = load(EXAMPLE);
  expect(config).toMatchObject({ listen: { port: 8080 }, data: join(folder, "understudy-data"), workers: 1 });
  expect(shadowOf(config)).toMatchObject({ percent: 100, headers: { authorization: `Bearer ${SECRET}` } });
  const { ramp } = shadowOf(load(EXAMPLE.replace(/percent: 100.*\n *# /, "")));
  expect(ramp).toMatchObject([{ percent: 1, hold: 600_000, sessions: 50 }, { percent: 10 }, { percent: 50 }]);
});

test("the template loads as written, and with its commented keys in use", () => {
  expect(shadowOf(load(TEMPLATE, { CANDIDATE_KEY: undefined })).percent).toBe(100);
  const uncommented = TEMPLATE.replace("percent: 100", "").replace(/# (?=[a-z]\w+:(?: [{\d]|\n)|  - )/g, "");
  expect(shadowOf(load(uncommented))).toMatchObject({ ramp: { length: 3 }, launch: { budgetMinutes: 10_000 } });
});

test.each([
  ["workers: 1", "wokers: 1", 'FILE:5: wokers: unknown key. Did you mean "workers"?'],
  ["percent: 100", "percent: 100\n        max_sessions: 3", /FILE:18: .*max_sessions: .*Did you mean "maxSessions"/],
  ["admin: {", "admin: { port: 1,", "FILE:2: admin.port: unknown key. The keys here are listen, hosts, tokens."],
  ["percent: 100", "percent: 150", "FILE:17: routes[0].shadows[0].percent: expected a percentage from 0 to 100"],
  ["percent: 100", "", /FILE:12: routes\[0].shadows\[0]: .*Add `percent: 100`/],
  ["# ramp", "ramp", /FILE:18: .*not both/],
  ["percent: 100", "ramp: [{ percent: 1, hold: 10 }]", /FILE:17: .*ramp\[0].hold: expected a duration with its unit/],
  ["openai-realtime", "openai_realtime", /FILE:9: routes\[0].protocol: .*openai-realtime/],
  ['{ url: "ws://127.0.0.1:9001" }', "{}", /FILE:10: routes\[0].primary.url: missing/],
  ["ws://127.0.0.1:9002", `http://me:${SECRET}@127.0.0.1`, /FILE:13: .*url: expected a ws:\/\/ or wss:\/\/ URL/],
  ["- name: voice", "  name: voice", /FILE:6: routes: expected a list/],
  ["site: us-east", "site:", /FILE:4: site: expected text, but it is empty/],
  ["site: us-east", "site: a\nsite: b", /FILE:5:1: .*given twice/],
  ["site: us-east", "site:\u00a0us-east", /FILE:4:1: .*non-breaking space/],
  ["    path: /", "\tpath: /", /FILE:8:1: .*spaces, not tabs/],
  ['"Bearer ${CANDIDATE_KEY}"', "Bearer ${CANDIDATE_KEY}", /FILE:16:\d+: .*quote/],
  ["${CANDIDATE_KEY}", `\\x${SECRET}`, /FILE:16:\d+: .*backslash/],
  ['"Bearer ${CANDIDATE_KEY}"', `*${SECRET}`, /FILE:16:\d+: .*alias/],
  ['"Bearer ${CANDIDATE_KEY}"', `[${SECRET}]`, /FILE:16: .*authorization: expected text/],
  ["CANDIDATE_KEY", "OTHER_KEY", /FILE:16: .*authorization: the environment variable OTHER_KEY is not set/],
  ["CANDIDATE_KEY", `KEY:-${SECRET}`, /FILE:16: .*write \$\{NAME}/],
  ["workers: 1", "workers: ${CANDIDATE_KEY}", "FILE:5: workers: expected a number"],
])("changing %s to %s names the line, the key and the fix", (from, to, message) => {
  expect(errorOf(EXAMPLE.replace(from, () => to))).toMatch(message);
});

test("every problem is listed at once, in the order of the file", () => {
  const text = EXAMPLE.replace("site", "sight").replace(":8080", "");
  expect(errorOf(text, { CANDIDATE_KEY: undefined })).toMatch(/^FILE:1: .*\nFILE:4: .*\nFILE:16: .*$/);
});

test("a file that is empty, missing or not UTF-8 is refused", () => {
  expect(errorOf("# nothing\n")).toMatch("`understudy init`");
  expect(errorOf(Buffer.from(`\ufeff${EXAMPLE}`, "utf16le"))).toMatch("Save it as UTF-8");
  expect(() => loadConfig(join(folder, "absent.yaml"))).toThrow("does not exist");
});

test("the environment fills in numbers and text, and is never read as YAML or filled in twice", () => {
  const text = EXAMPLE.replace("workers: 1", "workers: ${N}").replace("us-east", "${N}");
  const config = load(
    text.replace("gpt-live-1.1", () => '"$${N}"'),
    { N: "3", CANDIDATE_KEY: '"}, x: ${N} #' },
  );
  expect(config).toMatchObject({ workers: 3, site: "3" });
  expect(shadowOf(config)).toMatchObject({
    headers: { authorization: 'Bearer "}, x: ${N} #' },
    session: { model: "${N}" },
  });
});

test("paths are relative to the file", () => {
  const attributes = "attributes: { region: { maxmind: { databaseFile: geo.mmdb } } }";
  const config = load(`${EXAMPLE}tls: { certFile: a/cert.pem, keyFile: /etc/key.pem }\n${attributes}`);
  expect(config.tls).toEqual({ certFile: join(folder, "a/cert.pem"), keyFile: "/etc/key.pem" });
  expect(config.attributes.region[0].maxmind.databaseFile).toBe(join(folder, "geo.mmdb"));
});

test("commands that reach no backend need no secrets, and a kill does not need a valid file", () => {
  expect(load(EXAMPLE, { CANDIDATE_KEY: undefined }, false).hash).toBe(load(EXAMPLE).hash);
  writeFileSync(file, EXAMPLE.replace("./understudy-data", "${WHERE}/data").replace("routes:", "routes: [[ oops"));
  expect(locateData(file, { WHERE: "up" })).toBe(join(folder, "up/data"));
});

test("the hash follows meaning: not order, comments, format, defaults or secrets", () => {
  const { hash } = load(EXAMPLE);
  const reversed = (_, value) =>
    value?.constructor === Object ? Object.fromEntries(Object.entries(value).reverse()) : value;
  expect(load(JSON.stringify(parse(EXAMPLE), reversed, "\t")).hash).toBe(hash);
  expect(load(`\ufeff${EXAMPLE.replaceAll("\n", "\r\n")}`).hash).toBe(hash);
  expect(load(EXAMPLE.replaceAll("\n", "\r")).hash).toBe(hash);
  expect(load(EXAMPLE.replace("path: /", "")).hash).toBe(hash);
  expect(load(EXAMPLE, { CANDIDATE_KEY: "other" }).hash).toBe(hash);
  expect(load(EXAMPLE.replace("/sessions", "/sessions?key=abc")).hash).toBe(hash);
  expect(load(EXAMPLE.replace("/sessions", "/sessions?deployment=b")).hash).not.toBe(hash);
  expect(load(EXAMPLE.replace("live-1.1", "live-1.2")).hash).not.toBe(hash);
  expect(load(EXAMPLE.replace("9002", "9003")).hash).not.toBe(hash);
});

test("the published JSON Schema is current (renew it with `npx vitest run test/harness/config -u`)", async () => {
  const text = `${JSON.stringify(jsonSchemaOf(configSchema), undefined, 2)}\n`;
  await expect(text).toMatchFileSnapshot("../../docs/understudy.schema.json");
});
