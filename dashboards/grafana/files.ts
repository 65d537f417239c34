// Everything that `understudy dashboards` writes: dashboards, rules, and a stack on one machine that loads them.
import { stringify } from "yaml";
import { DATABASE } from "../../telemetry/store/settings.ts";
import { BOARDS } from "./boards.ts";
import { dashboardOf } from "./build.ts";
import { JOB, ruleFile } from "./rules.ts";

export interface MonitoringOptions {
  /** The admin addresses of the routers to scrape. */
  targets: string[];
  runbook: string;
}

const PROMETHEUS = "127.0.0.1:9090";
const DASHBOARDS = "/etc/understudy";

/** On the host's network, so that Prometheus reaches an admin port on loopback. Nothing listens beyond loopback. */
const COMPOSE = {
  name: "understudy-monitoring",
  services: {
    prometheus: {
      image: "prom/prometheus:v3.5.0",
      network_mode: "host",
      command: [`--config.file=${DASHBOARDS}/prometheus.yml`, `--web.listen-address=${PROMETHEUS}`],
      volumes: [`./:${DASHBOARDS}:ro`, "prometheus:/prometheus"],
    },
    grafana: {
      image: "grafana/grafana:12.1.0",
      network_mode: "host",
      environment: {
        GF_SERVER_HTTP_ADDR: "127.0.0.1",
        GF_SECURITY_ADMIN_PASSWORD: "${GRAFANA_PASSWORD:?set GRAFANA_PASSWORD}",
        GF_PATHS_PROVISIONING: `${DASHBOARDS}/provisioning`,
        GF_ANALYTICS_REPORTING_ENABLED: "false",
        GF_ANALYTICS_CHECK_FOR_UPDATES: "false",
        GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false",
      },
      volumes: [`./:${DASHBOARDS}:ro`, "grafana:/var/lib/grafana"],
    },
    // The version of the embedded store, and the database and user that `store.server` takes by default.
    clickhouse: {
      image: "clickhouse/clickhouse-server:26.7",
      profiles: ["fleet"],
      ports: ["127.0.0.1:8123:8123"],
      environment: {
        CLICKHOUSE_DB: DATABASE,
        CLICKHOUSE_USER: DATABASE,
        CLICKHOUSE_PASSWORD: "${CLICKHOUSE_PASSWORD:-}",
      },
      volumes: ["clickhouse:/var/lib/clickhouse"],
    },
  },
  volumes: { prometheus: {}, grafana: {}, clickhouse: {} },
};

/** File contents by relative path. */
export function monitoringFiles({ targets, runbook }: MonitoringOptions): Record<string, string> {
  const interval = "15s";
  const documents = {
    "rules.yml": ruleFile(runbook),
    "prometheus.yml": {
      global: { scrape_interval: interval, evaluation_interval: interval },
      rule_files: ["rules.yml"],
      scrape_configs: [{ job_name: JOB, static_configs: [{ targets }] }],
    },
    "provisioning/datasources/prometheus.yml": {
      apiVersion: 1,
      datasources: [
        { name: "Prometheus", type: "prometheus", url: `http://${PROMETHEUS}`, jsonData: { timeInterval: interval } },
      ],
    },
    "provisioning/dashboards/understudy.yml": {
      apiVersion: 1,
      providers: [{ name: JOB, folder: "Understudy", type: "file", options: { path: DASHBOARDS } }],
    },
    "compose.yaml": COMPOSE,
  };
  return Object.fromEntries([
    ...BOARDS.map((board) => [`${board.name}.json`, `${JSON.stringify(dashboardOf(board), undefined, 2)}\n`]),
    ...Object.entries(documents).map(([path, document]) => [path, stringify(document, { lineWidth: 0 })]),
  ]);
}
