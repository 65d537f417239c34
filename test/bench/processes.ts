// The CPU time and memory of a process with all its descendants, from Linux's /proc.
import { readdirSync, readFileSync } from "node:fs";

export function processTree(pid: number): number[] {
  const threads = readdirSync(`/proc/${pid}/task`);
  const children = threads.flatMap(
    (id) => readFileSync(`/proc/${pid}/task/${id}/children`, "utf8").match(/\d+/g) ?? [],
  );
  return [pid, ...children.map(Number).flatMap(processTree)];
}

/** User and kernel time of all of one process's threads. Linux counts it in hundredths of a second. */
export function cpuMs(pid: number) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]!.split(" ");
  return 10 * (Number(fields[11]) + Number(fields[12]));
}

export function residentKb(pid: number) {
  return Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]);
}

export function overTree(pid: number, measure: (pid: number) => number) {
  return processTree(pid).reduce((total, each) => total + measure(each), 0);
}
