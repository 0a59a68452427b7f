// What Linux reports about processes.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, readlinkSync } from "node:fs";

const TICKS_A_SECOND = 100;

const read = (pid: number, file: string) => readFileSync(`/proc/${pid}/${file}`, "utf8");

const mebibytes = (pid: number, field: string) =>
  Number(new RegExp(`^${field}:\\s*(\\d+)`, "m").exec(read(pid, "status"))?.[1]) / 1024;

/** In MiB, with the pages that it shares with other processes. */
export const rss = (pid: number): number => mebibytes(pid, "VmRSS");
export const peakRss = (pid: number): number => mebibytes(pid, "VmHWM");

/** User and system time of all threads, and of the children that have ended. */
export function cpuSeconds(pid: number): number {
  const stat = read(pid, "stat");
  const ticks = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return ticks.slice(11, 15).reduce((total, field) => total + Number(field), 0) / TICKS_A_SECOND;
}

/** The Node process that runs `script` in a pod of a real node. */
export function nodeProcessIn(pod: any, script: string): number {
  const matches = (pid: number) => {
    try {
      return (
        read(pid, "cgroup").includes(pod.metadata.uid) &&
        readlinkSync(`/proc/${pid}/exe`).endsWith("/node") &&
        read(pid, "cmdline").includes(script)
      );
    } catch {
      return false;
    }
  };
  const pid = readdirSync("/proc").map(Number).filter(Boolean).find(matches);
  if (!pid) throw new Error(`No process runs ${script} in ${pod.metadata.name}`);
  return pid;
}

/** The resident memory of a Node that does nothing. */
export async function bareNodeRss(binary: string): Promise<number> {
  const child = spawn(binary, ["-e", "console.log(); process.stdin.resume()"], { env: {} });
  await once(child.stdout, "data");
  const size = rss(child.pid as number);
  child.stdin.end();
  return size;
}
