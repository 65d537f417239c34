// `config diff`: compares two YAML or JSON files of any kind. `${NAME}` is text here, and is not filled in.
import { randomUUID } from "node:crypto";
import { LineCounter, parseAllDocuments, visit, type Document } from "yaml";
import { isShallow } from "../media/dialects/fields.ts";
import { InputError, messageOf } from "../media/errors.ts";
import type { Json } from "../media/json.ts";
import { describeDifference, differences, fieldsIn, withoutIgnored } from "../shadow/launch/known-good/fields.ts";
import { readText, syntaxHint } from "./config/source.ts";
import { EXIT } from "./exit-codes.ts";

/** Long ids stay exact, and no tag makes anything but plain data. */
const PARSING = { merge: true, intAsBigInt: true, schema: "core", resolveKnownTags: false, logLevel: "error" } as const;

/** Another program's tag, such as `!Ref`, is part of the value. */
function withTagsAsKeys(document: Document): Document {
  visit(document, {
    Node(_, node) {
      const { tag } = node;
      if (!tag?.startsWith("!")) return undefined;
      node.tag = undefined;
      return document.createNode(new Map([[tag, node]]));
    },
  });
  return document;
}

/** A file of several documents reads as a list of them. */
function readData(file: string): unknown {
  const lineCounter = new LineCounter();
  const documents = parseAllDocuments(readText(file), { ...PARSING, lineCounter, prettyErrors: false });
  const invalid = (place: string, why: string): InputError =>
    new InputError("config_syntax", `${file}${place}: not valid YAML or JSON: ${why}`);
  const values = documents.flatMap((document): Json[] => {
    const [error] = document.errors;
    if (error) throw invalid(`:${lineCounter.linePos(error.pos[0]).line}`, syntaxHint(error));
    try {
      const value = withTagsAsKeys(document).toJS();
      return value === null ? [] : [value];
    } catch (cause) {
      // What follows the colon quotes the file.
      throw invalid("", messageOf(cause).split(": ")[0]!);
    }
  });
  if (!isShallow(values)) throw invalid("", "it is nested over 64 deep, or holds itself through an alias");
  if (values.length === 0 || values.some((value) => typeof value !== "object")) {
    throw new InputError("config_empty", `${file} holds no keys or lists. Check that it is the right file.`);
  }
  return values.length === 1 ? values[0] : values;
}

export function printDiff(good: string, deployed: string, options: { ignore?: string[]; json?: boolean }): void {
  const hashKey = randomUUID();
  const read = (file: string) => withoutIgnored(fieldsIn(readData(file), hashKey), options.ignore ?? []);
  const drift = differences(read(good), read(deployed));
  if (drift.length > 0) process.exitCode = EXIT.failed;
  if (options.json) return console.log(JSON.stringify({ state: drift.length > 0 ? "fail" : "pass", drift }));
  if (drift.length === 0) return console.log("No drift.");
  console.log(`Drift in ${drift.length} ${drift.length === 1 ? "field" : "fields"}:`);
  for (const difference of drift) console.log(`  ${describeDifference(difference)}`);
}
