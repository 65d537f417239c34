// How the rest of the project asks the store a question.

export type QueryParams = Record<string, string | number | string[] | number[]>;

/** Runs our own SQL. Values go in as `{name:Type}` placeholders, never as text. An absent value comes back as null. */
export type Query = <Row>(sql: string, params?: QueryParams) => Promise<Row[]>;

/** What `understudy sql` can print, with ClickHouse's name for each. */
export const SQL_FORMATS = {
  table: "PrettyCompactNoEscapesMonoBlock",
  csv: "CSVWithNames",
  tsv: "TabSeparatedWithNames",
  json: "JSONEachRow",
  jsonl: "JSONEachRow",
} as const;
export type SqlFormat = keyof typeof SQL_FORMATS;

export const QUERY_LIMITS = { seconds: 30, memoryBytes: 2 ** 30, rows: 100_000, resultBytes: 32 * 2 ** 20 };
