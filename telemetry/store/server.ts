// Connections to a ClickHouse server, through the official client.
import { readFileSync } from "node:fs";
import { Agent } from "node:https";
import { Readable } from "node:stream";
import { ClickHouseError, ClickHouseLogLevel, createClient, type DataFormat } from "@clickhouse/client";
import { messageOf } from "../../media/errors.ts";
import { EngineError, PLAIN_TEXT, type Connect } from "./connection.ts";
import { QUERY_LIMITS } from "./query.ts";
import type { ServerSettings } from "./settings.ts";

/** Longer than any query may take, and shorter than the parent waits for an answer. */
const REQUEST_MS = (QUERY_LIMITS.seconds + 10) * 1000;

export function serverAt({ url, username, password, caFile }: ServerSettings): Connect {
  const { origin, pathname } = new URL(url);

  function explain(error: unknown): never {
    if (error instanceof ClickHouseError) throw new EngineError(`${error.message.trim()} (${error.type})`);
    // A proxy may answer with a whole page.
    const why = (error as NodeJS.ErrnoException).code ?? messageOf(error).replace(/\s+/g, " ").slice(0, 200);
    throw new Error(`no usable answer from ClickHouse at ${origin} (${why}). Check \`store.server.url\`.`);
  }

  return async (database, settings) => {
    const client = createClient({
      // The client would take a path in the URL for the name of a database.
      url: origin,
      pathname,
      username,
      password,
      database,
      application: "understudy",
      // With its own `tls` option the client sends the password in a header that garbles all but ASCII.
      http_agent: caFile === undefined ? undefined : new Agent({ ca: readFileSync(caFile), keepAlive: true }),
      request_timeout: REQUEST_MS,
      // A list of sessions is longer than a proxy lets a URL be.
      use_multipart_params_auto: true,
      // Otherwise an error that comes after the first rows would arrive as part of a successful answer.
      clickhouse_settings: { ...settings, wait_end_of_query: 1 },
      log: { level: ClickHouseLogLevel.OFF },
    });
    return {
      run: (query, query_params, format = PLAIN_TEXT) =>
        client
          .query({ query, query_params, format: format as DataFormat })
          .then((result) => result.text())
          .catch(explain),
      async insert({ target, format, chunks, token }) {
        const { stream } = await client
          .exec({
            query: `INSERT INTO ${target} FORMAT ${format}`,
            values: Readable.from([Buffer.concat(chunks)], { objectMode: false }),
            clickhouse_settings: { insert_deduplication_token: token },
          })
          .catch(explain);
        await stream.toArray().catch(explain);
      },
    };
  };
}
