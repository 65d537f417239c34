// Reads the memory, handles and threads of a process together with all its descendants, from Linux's /proc.
import { readdir, readFile } from "node:fs/promises";
import type { Probe } from "./probe.ts";

/** A descendant may end at any moment. */
function unlessGone(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT" && error.code !== "ESRCH") throw error;
  return undefined;
}

async function childrenOf(pid: string, threads: string[]): Promise<string[]> {
  const lists = threads.map((thread) => readFile(`/proc/${pid}/task/${thread}/children`, "utf8").catch(unlessGone));
  return (await Promise.all(lists)).flatMap((list) => list?.match(/\d+/g) ?? []);
}

async function usageOf(pid: string): Promise<{ bytes: number; handles: number; threads: number }[]> {
  const [status = "", handles = [], threads = []] = await Promise.all([
    readFile(`/proc/${pid}/status`, "utf8").catch(unlessGone),
    readdir(`/proc/${pid}/fd`).catch(unlessGone),
    readdir(`/proc/${pid}/task`).catch(unlessGone),
  ]);
  // What leaks is never touched again, so it is the first to be swapped out. A zombie has neither line.
  const kib = [...status.matchAll(/^Vm(?:RSS|Swap):\s+(\d+) kB$/gm)].map(([, size]) => Number(size));
  if (kib.length === 0) return [];
  const own = { bytes: 1024 * kib.reduce((sum, size) => sum + size), handles: handles.length, threads: threads.length };
  return [own, ...(await Promise.all((await childrenOf(pid, threads)).map(usageOf))).flat()];
}

export function processProbe(pid: number, name: string = `process ${pid}`): Probe {
  return {
    name,
    async read() {
      const tree = await usageOf(String(pid));
      if (tree.length === 0) throw new Error("there is no such process in /proc. Off Linux, use --metrics");
      const total = (field: keyof (typeof tree)[number]): number => tree.reduce((sum, each) => sum + each[field], 0);
      return { resident_bytes: total("bytes"), handles: total("handles"), threads: total("threads") };
    },
  };
}
