import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { loadConfig } from "../../harness/config/load.ts";
import { Workspace } from "../support/cli.ts";

test("the Kubernetes example's config loads from its own secrets, and fits its pod and its bypass", () => {
  const text = ["routers", "gateway"].map((name) => readFileSync(`examples/kubernetes/${name}.yaml`, "utf8"));
  const objects = parseAllDocuments(text.join("---\n")).map((document) => document.toJS());
  const find = (kind) => objects.find((object) => object.kind === kind);
  const pod = find("StatefulSet").spec.template.spec;
  const [container] = pod.containers;
  const secrets = [...text[0].matchAll(/--from-literal=(\w+)/g)].map(([, name]) => name);
  const names = [...secrets, ...container.env.map(({ name }) => name)];
  const { configFile } = new Workspace();
  writeFileSync(configFile, find("ConfigMap").data["understudy.yaml"]);
  const config = loadConfig(configFile, { env: Object.fromEntries(names.map((name) => [name, "x".repeat(64)])) });

  expect(pod.terminationGracePeriodSeconds * 1000).toBeGreaterThan(config.drainTimeout);
  expect(container.ports).toEqual([
    { name: "callers", containerPort: config.listen.port },
    { name: "admin", containerPort: config.admin.listen.port },
  ]);
  for (const path of [config.data, config.fleet.tls.caFile, config.store.server.caFile]) {
    expect(container.volumeMounts.filter(({ mountPath }) => path.startsWith(`${mountPath}/`))).toHaveLength(1);
  }
  const [routers, bypass] = find("HTTPRoute").spec.rules[0].backendRefs;
  expect(routers).toMatchObject({ name: find("Service").metadata.name, port: find("Service").spec.ports[0].port });
  expect(new URL(config.routes[0].primary.url).host).toBe(`${bypass.name}:${bypass.port}`);
});
