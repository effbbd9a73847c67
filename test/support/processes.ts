import { execFileSync } from 'node:child_process';

/** Every process on this machine, but for those that have ended and wait to be collected. */
export function listProcesses() {
  const table = execFileSync('ps', ['-Aww', '-o', 'pid=,ppid=,stat=,args='], { encoding: 'utf8' });
  return [...table.matchAll(/^ *(\d+) +(\d+) +[^Z ]\S* +(.*)$/gm)].map(([, pid, parent, command]) => ({
    pid: Number(pid),
    parent: Number(parent),
    command: command!,
  }));
}

export const isRunning = (pid: number) => listProcesses().some((each) => each.pid === pid);
