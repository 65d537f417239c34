// Every YAML example in the manual loads as it is written. A fragment is put in its place in the least config around it.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { readSettings } from "../../harness/config/file.ts";
import { configSchema } from "../../harness/config/schema.ts";
import { loadSettings } from "../../load/settings.ts";
import { pipelineSettings } from "../../pipeline/settings.ts";
import { Workspace } from "../support/cli.ts";

const OTHER_SCHEMAS = {
  "application-server.md": pipelineSettings,
  "local-engine.md": pipelineSettings,
  "pipeline.md": pipelineSettings,
  "scenarios.md": loadSettings,
};
const SHADOW = { name: "next", url: "ws://127.0.0.1:9002", percent: 1 };
const ROUTE = { name: "voice", protocol: "openai-live", primary: { url: "ws://127.0.0.1:9001" } };

const examples = readdirSync("docs")
  .filter((page) => page.endsWith(".md"))
  .flatMap((page) =>
    [...readFileSync(`docs/${page}`, "utf8").matchAll(/^```yaml\n(.*?)^```/gms)].map(([, text], index) => ({
      page,
      place: index + 1,
      text,
    })),
  );

function completed(text) {
  const given = parse(text);
  if (given.routes) return text;
  if (given.protocol) return stringify({ routes: [{ ...ROUTE, ...given }] });
  const shadows = given.judge ? [given] : given.shadows;
  if (shadows) return stringify({ routes: [{ ...ROUTE, shadows: shadows.map((it) => ({ ...SHADOW, ...it })) }] });
  return text + stringify({ routes: [ROUTE] });
}

function valueOf(name) {
  if (name.endsWith("WEBHOOK")) return "https://chat.example.com/hook";
  return `whsec_${Buffer.from(name.padEnd(24, "x")).toString("base64")}`;
}

test.for(examples)("$page, example $place", ({ page, text }) => {
  const { configFile } = new Workspace();
  const env = Object.fromEntries([...text.matchAll(/\$\{(\w+)/g)].map(([, name]) => [name, valueOf(name)]));
  writeFileSync(configFile, page in OTHER_SCHEMAS ? text : completed(text));
  expect(() => readSettings(configFile, OTHER_SCHEMAS[page] ?? configSchema, { env })).not.toThrow();
});
