// A process with all its descendants, and their CPU time and memory.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";

/** Empty once the process has ended. */
export function processTree(root: number) {
  const lines = execFileSync("ps", ["-A", "-o", "pid=,ppid=,rss=,stat=,args="], { encoding: "utf8" })
    .trim()
    .split("\n");
  const all = lines
    .map((line) => line.trim().split(/\s+/))
    .filter(([, , , state]) => !state.startsWith("Z"))
    .map(([pid, parent, kb, , ...args]) => ({ pid: +pid, parent: +parent, residentKb: +kb, command: args.join(" ") }));
  const withDescendants = (one) => [one, ...all.filter(({ parent }) => parent === one.pid).flatMap(withDescendants)];
  return all.filter(({ pid }) => pid === root).flatMap(withDescendants);
}

/** User and kernel time of all of one process's threads. Linux only; it counts in hundredths of a second. */
export function cpuMs(pid: number) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]!.split(" ");
  return 10 * (Number(fields[11]) + Number(fields[12]));
}
