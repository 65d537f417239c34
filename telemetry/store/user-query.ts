// Runs a user's SQL, which may only read. The connection is read-only, and the checks here refuse what ClickHouse
// allows even so: output files, several statements, functions that read files or evaluate text, and others' data.
import { InputError } from "../../media/errors.ts";
import { EngineError, type Connection } from "./connection.ts";
import { QUERY_LIMITS, SQL_FORMATS, type SqlFormat } from "./query.ts";

export const USER_SETTINGS = {
  max_result_rows: QUERY_LIMITS.rows,
  max_result_bytes: QUERY_LIMITS.resultBytes,
  output_format_pretty_max_rows: QUERY_LIMITS.rows,
  output_format_pretty_row_numbers: 0,
  output_format_pretty_single_large_number_tip_threshold: 0,
  output_format_pretty_display_footer_column_names: 0,
  readonly: 1,
};

/** A server lists only the tables on which the account has some right. */
const PARSE = `SELECT formatQuerySingleLine({sql:String}) AS canonical,
  (SELECT groupArray(lower(name)) FROM system.table_functions) AS tableFunctions,
  (SELECT groupArray(name) FROM system.functions WHERE origin != 'System') AS ownFunctions,
  (SELECT count() FROM system.tables
    WHERE database NOT IN (currentDatabase(), 'system', 'information_schema', 'INFORMATION_SCHEMA')) AS otherTables`;

interface Parsed {
  canonical: string;
  tableFunctions: string[];
  /** Those that the server's users have defined, which may do anything. */
  ownFunctions: string[];
  otherTables: number;
}

const MAX_SQL_LENGTH = 100_000;
const READING = /^(?:\(*(?:SELECT|WITH) |DESCRIBE |SHOW CREATE (?:TABLE|VIEW) |SHOW TABLES$)/;
const QUOTED = /'(?:[^'\\]|\\.)*'|`(?:[^`\\]|\\.)*`/gs;

/** Matched against ClickHouse's own spelling of the query, with its strings emptied. */
const REFUSALS: [RegExp, string][] = [
  [/\bINTO OUTFILE\b/, "cannot write a file. Redirect its output instead"],
  [/\bFORMAT [\w`]/, "takes no FORMAT clause. Use --format"],
  [/\bSETTINGS [\w`]/, "cannot change settings"],
  [/\bPARALLEL WITH\b/, "runs one statement at a time"],
  [/\bsystem`?\./, "cannot read the system database"],
  // By the bare name, since APPLY and higher-order functions call a function without brackets.
  [
    /\b(?:file|dict(?:Get|Has|IsIn)\w*|joinGet\w*|getServerSetting|getMacro|hasColumnInTable|catboostEvaluate|ai(?:Generate|Classify|Extract|Translate|Embed))\b/i,
    "cannot read files or open connections",
  ],
];
const HARMLESS_TABLE_FUNCTIONS = new Set(["numbers", "generate_series", "view"]);

const MIB = 2 ** 20;
const READ_ONLY = "sql only reads the store: it cannot write, change settings, read files or open connections.";
const EXPLANATIONS: Record<string, string> = {
  READONLY: READ_ONLY,
  ACCESS_DENIED: READ_ONLY,
  TIMEOUT_EXCEEDED: `the query ran for over ${QUERY_LIMITS.seconds} s. Narrow it, for example by session or by time.`,
  MEMORY_LIMIT_EXCEEDED: `the query needs over ${QUERY_LIMITS.memoryBytes / MIB} MiB of memory. Narrow it.`,
  TOO_MANY_ROWS_OR_BYTES: `the result is over ${QUERY_LIMITS.rows} rows or ${QUERY_LIMITS.resultBytes / MIB} MiB. Add a LIMIT, or aggregate.`,
};

function check({ canonical, tableFunctions, ownFunctions, otherTables }: Parsed): void {
  if (otherTables > 0) {
    throw new InputError(
      "sql_refused",
      "sql is off, since the account in `store.server` can reach other databases. Use one with rights on the store's alone.",
    );
  }
  if (!READING.test(canonical)) {
    throw new InputError("sql_refused", `${READ_ONLY} Use SELECT, DESCRIBE or SHOW TABLES.`);
  }
  const words = canonical.replace(QUOTED, (quoted) => (quoted.startsWith("'") ? "''" : quoted));
  const refusal = REFUSALS.find(([pattern]) => pattern.test(words));
  if (refusal) throw new InputError("sql_refused", `sql ${refusal[1]}.`);
  const called = new Set([...words.toLowerCase().matchAll(/(\w+)`?\(/g)].map(([, name]) => name));
  const source = tableFunctions.find((name) => called.has(name) && !HARMLESS_TABLE_FUNCTIONS.has(name));
  if (source) throw new InputError("sql_refused", `sql cannot read files or open connections, so not ${source}().`);
  const own = ownFunctions.find((name) => words.includes(name));
  if (own) throw new InputError("sql_refused", `sql cannot call user-defined functions, so not ${own}.`);
}

function explain({ kind, message }: EngineError): string {
  if (message.includes("Multi-statements")) return "sql runs one statement at a time.";
  const cause = message.replace(/:? In scope SELECT formatQuery.*| Expected one of: .*/s, "");
  const hint = kind === "UNKNOWN_TABLE" ? " SHOW TABLES lists the tables." : "";
  return EXPLANATIONS[kind ?? ""] ?? `${cause}${hint}`;
}

export async function runUserQuery(reader: Connection, sql: string, format: SqlFormat): Promise<string> {
  if (sql.trim() === "") throw new InputError("sql_empty", "the query is empty. Try: SHOW TABLES");
  if (sql.length > MAX_SQL_LENGTH) {
    throw new InputError("sql_too_long", `the query is over ${MAX_SQL_LENGTH} characters. Shorten it.`);
  }
  try {
    // What runs is the parser's rendering of exactly one statement, so comments and quoting can hide nothing.
    const parsed: Parsed = JSON.parse(await reader.run(PARSE, { sql }, "JSONEachRow"));
    check(parsed);
    const text = await reader.run(parsed.canonical, undefined, SQL_FORMATS[format]);
    return format === "json" ? `[${text.trimEnd().replaceAll("\n", ",\n ")}]\n` : text;
  } catch (error) {
    throw error instanceof EngineError ? new InputError("sql_failed", explain(error)) : error;
  }
}
