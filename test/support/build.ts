// Child processes and threads run from dist/, so it must match the source before any test starts.
import { execFileSync } from "node:child_process";

export default function build() {
  execFileSync("node_modules/.bin/tsc", ["--noCheck"], { stdio: "inherit" });
  execFileSync("node_modules/.bin/vite", ["build", "dashboards/console"], { stdio: "inherit" });
}
