import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { attributeSettings } from "../../../shadow/router/attribute-settings.ts";
import { AttributeReader } from "../../../shadow/router/attributes.ts";
import { callerRequest } from "../../../shadow/router/request.ts";

function regionBy(region, remoteAddress = "::ffff:10.1.2.3") {
  const headers = { "x-where": " head ", cookie: "a=b; where=crumb" };
  const request = callerRequest({ url: "//v1/eu?where=asked", headers, socket: { remoteAddress } } as any, () => false);
  return new AttributeReader(attributeSettings.parse({ region })).read(request, { start: { where: 7 } }).region;
}

test.each([
  [{ header: "X-Where" }, "head"],
  [{ query: "where" }, "asked"],
  [{ cookie: "where" }, "crumb"],
  [{ path: 2 }, "eu"],
  [{ start: "start.where" }, "7"],
  [{ start: "start" }, undefined],
  [{ cidr: { wide: ["10.0.0.0/8"], narrow: ["fd00::/16", "10.1.0.0/16"] } }, "narrow"],
  [[{ query: "none" }, { path: 9 }, { cookie: "where" }, { path: 2 }], "crumb"],
])("%j reads %s", (source, value) => expect(regionBy(source)).toBe(value));

/** The smallest valid MaxMind database: one node, whose left half (0.0.0.0/1) has a record. */
function maxmindDatabase() {
  const text = (value) => [0x40 | value.length, ...Buffer.from(value)];
  const map = (fields) => [
    0xe0 | Object.keys(fields).length,
    ...Object.entries(fields).flatMap(([key, value]: any) => [...text(key), ...value]),
  ];
  const metadata = map({ node_count: [0xc1, 1], record_size: [0xa1, 24], ip_version: [0xa1, 4] });
  const record = map({ country: map({ iso_code: text("SE") }) });
  const marker = [0xab, 0xcd, 0xef, ...Buffer.from("MaxMind.com")];
  return Buffer.of(0, 0, 17, 0, 0, 1, ...Array(16).fill(0), ...record, ...marker, ...metadata);
}

test("a MaxMind file gives the field for addresses that it has", () => {
  const folder = mkdtempSync(join(tmpdir(), "understudy-geo-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const databaseFile = join(folder, "geo.mmdb");
  writeFileSync(databaseFile, maxmindDatabase());
  expect(regionBy({ maxmind: { databaseFile } })).toBe("SE");
  expect(regionBy({ maxmind: { databaseFile } }, "192.0.2.1")).toBeUndefined();
});
