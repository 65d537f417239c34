// A YAML or JSON file with the line of every key, and `${NAME}` read from the environment.
// It does without the schema, so that commands that only look for a running `serve` start quickly.
import { readFileSync } from "node:fs";
import { isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit, type Document, type YAMLError } from "yaml";
import { InputError, messageOf } from "../../media/errors.ts";

export type Path = readonly PropertyKey[];

export interface Problem {
  path: Path;
  /** What is wrong and how to mend it. It never quotes a value, since any value may be a secret. */
  text: string;
}

const MAX_PROBLEMS_SHOWN = 20;

/** The parser's own words for these quote the source, or say too little. */
const SYNTAX_HINTS: Partial<Record<YAMLError["code"], string>> = {
  BAD_DQ_ESCAPE: "a backslash in double quotes starts an escape; double it, or use single quotes",
  BAD_SCALAR_START: "a value that starts with a symbol must be in quotes",
  BLOCK_AS_IMPLICIT_KEY: 'check the indentation, and quote any value that holds ": "',
  DUPLICATE_KEY: "this key is given twice; keep one",
  MULTIPLE_DOCS: "the file holds more than one document; remove the --- line",
  TAB_AS_INDENT: "indent with spaces, not tabs",
  TAG_RESOLVE_FAILED: "a value that starts with ! must be in quotes",
  MULTILINE_IMPLICIT_KEY: "this is not a key and its value; check the colons, and start comments with #",
  UNEXPECTED_TOKEN: 'unexpected text; check the commas and brackets, and quote any "${NAME}" inside { } or [ ]',
};

export function syntaxHint(error: YAMLError): string {
  return SYNTAX_HINTS[error.code] ?? error.message.split(": ")[0]!;
}

export function formatPath(path: Path): string {
  return path
    .map((key, index) => (typeof key === "number" ? `[${key}]` : `${index > 0 ? "." : ""}${String(key)}`))
    .join("");
}

export class Source {
  readonly file: string;
  readonly #lines = new LineCounter();
  readonly #document: Document;
  readonly #text: string;

  constructor(file: string) {
    this.file = file;
    const options = { lineCounter: this.#lines, prettyErrors: false, merge: true, logLevel: "error" } as const;
    // YAML counts a lone CR as a line end, and the parser does not.
    this.#text = readText(file).replace(/\r\n?/g, "\n");
    this.#document = parseDocument(this.#text, options);
  }

  /** The whole file as plain data. */
  value(): unknown {
    const [error] = [...this.#document.errors, ...this.#document.warnings];
    if (error) throw this.#syntaxError(error.pos[0], syntaxHint(error));
    visit(this.#document, {
      Alias: (_, alias, above) => {
        const target = alias.resolve(this.#document);
        if (target && !above.includes(target)) return;
        const text = "this alias has no finished anchor before it; quote a value that starts with *";
        throw this.#syntaxError(alias.range?.[0], text);
      },
    });
    try {
      return this.#document.toJS();
    } catch (error) {
      throw this.#syntaxError(undefined, messageOf(error));
    }
  }

  /** One value at the top, even if other parts of the file are broken. */
  peek(key: string): unknown {
    return this.#document.get(key);
  }

  /** The line of the key at `path`, or of the nearest key above it that is there. */
  lineOf(path: Path): number {
    let node: unknown = this.#document.contents;
    let offset = isNode(node) ? node.range?.[0] : undefined;
    for (const key of path) {
      const pair = isMap(node) ? node.items.find((item) => isScalar(item.key) && item.key.source === key) : undefined;
      node = isSeq(node) ? node.items[Number(key)] : pair?.value;
      const mark = pair?.key ?? node;
      if (!isNode(mark)) break;
      offset = mark.range?.[0];
    }
    return this.#lines.linePos(offset ?? 0).line;
  }

  error(problems: Problem[]): InputError {
    const lines = problems
      .map(({ path, text }) => ({ line: this.lineOf(path), key: formatPath(path), text }))
      .toSorted((a, b) => a.line - b.line)
      .map(({ line, key, text }) => `${this.file}:${line}: ${key && `${key}: `}${text}`);
    const more = lines.splice(MAX_PROBLEMS_SHOWN).length;
    if (more > 0) lines.push(`and ${more} more`);
    return new InputError("config_invalid", lines.join("\n"));
  }

  #syntaxError(offset: number | undefined, text: string): InputError {
    const { line, col } = this.#lines.linePos(offset ?? 0);
    const pasted = this.#text.split("\n")[line - 1]?.includes("\u00a0");
    const cause = pasted ? "this line holds a non-breaking space, as web pages do; type a plain one" : text;
    return new InputError("config_syntax", `${this.file}:${line}:${col}: not valid YAML or JSON: ${cause}`);
  }
}

export function readText(file: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file));
  } catch (cause) {
    const { code } = cause as NodeJS.ErrnoException;
    if (code === "ENOENT") {
      throw new InputError(
        "config_missing",
        `${file} does not exist. Name a config with -c, or run \`understudy init\`.`,
      );
    }
    const why = code === "ERR_ENCODING_INVALID_ENCODED_DATA" ? "it is not UTF-8. Save it as UTF-8." : messageOf(cause);
    throw new InputError("config_unreadable", `cannot read ${file}: ${why}`, { cause });
  }
}

/** Replaces each `${NAME}`, and tells `complain` of any that it cannot. `$${` stands for a literal `${`. */
export function interpolate(text: string, env: NodeJS.ProcessEnv, complain: (text: string) => void): string {
  return text.replace(/\$\$\{|\$\{(?:([A-Za-z_]\w*)\})?/g, (match, name: string | undefined) => {
    if (match === "$${") return "${";
    const value = name === undefined ? undefined : env[name];
    if (value !== undefined) return value;
    complain(
      name === undefined
        ? "write ${NAME} to read the environment, or $${ for a literal ${"
        : `the environment variable ${name} is not set. Export it, or write the value here`,
    );
    return match;
  });
}
