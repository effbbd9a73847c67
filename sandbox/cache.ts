import { randomInt } from 'node:crypto';
import { existsSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import envPaths from 'env-paths';
import { tryLock } from './lock.js';

/** `step` stays the same for as long as one job runs; `detail` says how far it is. */
export type OnProgress = (step: string, detail?: string) => void;

/** One way to get a program into the cache. */
export interface ProgramSource {
  folder: string;
  /** The program's path, inside the folder. */
  path: string;
  install(onProgress: OnProgress): Promise<void>;
}

export function cacheFolder(env: NodeJS.ProcessEnv, name: string): string {
  return resolve(env.CURFEW_CACHE_DIR || envPaths('curfew', { suffix: '' }).cache, name);
}

// Written last, so that a folder without it is known to be the remains of an interrupted install.
const marker = (source: ProgramSource) => join(source.folder, '.installed');

export function isInstalled(source: ProgramSource): boolean {
  return existsSync(marker(source)) && existsSync(source.path);
}

/** Installs a program unless another process has, or is about to. Returns its path. */
export async function installOnce(source: ProgramSource, onProgress: OnProgress = () => {}): Promise<string> {
  while (!isInstalled(source)) {
    const lock = tryLock(`${source.folder}.lock`);
    if (!lock.release) {
      onProgress(`Waiting for process ${lock.holder}, which is installing into ${source.folder}`);
      await sleep(randomInt(100, 400));
      continue;
    }
    try {
      if (!isInstalled(source)) await install(source, onProgress);
    } finally {
      lock.release();
    }
  }
  return source.path;
}

async function install(source: ProgramSource, onProgress: OnProgress): Promise<void> {
  const clear = () => rm(source.folder, { recursive: true, force: true });
  await clear();
  try {
    await source.install(onProgress);
    if (!existsSync(source.path)) throw new Error(`the package that was installed has no ${source.path}`);
    await writeFile(marker(source), '');
  } catch (error) {
    await clear();
    throw error;
  }
}
