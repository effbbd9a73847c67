import { join } from 'node:path';
import { messageOf } from '../model/values/text.js';
import { cacheFolder, installOnce, isInstalled, type OnProgress, type ProgramSource } from './cache.js';
import { condaSource, findCondaTool } from './conda.js';
import { downloadRelease, mirrored } from './download.js';
import { type Platform, type ProgramName, PROGRAMS, releaseFor } from './releases.js';
import { executableName, findOnPath } from './search-path.js';

export type { ProgramName };
export const PROGRAM_NAMES = Object.keys(PROGRAMS) as ProgramName[];

interface FindOptions {
  onProgress?: OnProgress;
  env?: NodeJS.ProcessEnv;
  platform?: Platform;
}

/** The path of each program: from PATH, else from the cache, where it is installed on first use. */
export async function findPrograms<Name extends ProgramName>(
  names: readonly Name[],
  { env = process.env, platform = { os: process.platform, arch: process.arch }, onProgress }: FindOptions = {},
): Promise<Record<Name, string>> {
  // Every program's source is chosen first, so that nothing is downloaded for a sandbox that cannot run.
  const plan = names.map((name) => [name, findOnPath(name, env) ?? chooseSources(name, env, platform)] as const);
  const paths = {} as Record<Name, string>;
  for (const [name, found] of plan) {
    paths[name] = typeof found === 'string' ? found : await installFirst(found, onProgress);
  }
  return paths;
}

/** The ways to get a program, best first. conda-forge lacks some platforms, and only asking it tells which. */
function chooseSources(name: ProgramName, env: NodeJS.ProcessEnv, platform: Platform): ProgramSource[] {
  const { version, condaPackage, linuxOnly } = PROGRAMS[name];
  const download = downloadSource(name, env, platform);
  const withoutDownload = linuxOnly
    ? 'Start a local cluster with kind, minikube or Docker Desktop and name its context, as in `curfew dev --context kind-kind`, or use Linux (WSL 2 will do).'
    : `Build ${name} ${version} and put it on PATH.`;
  const advice = download ? 'Set CURFEW_NO_CONDA=1 to skip conda.' : withoutDownload;
  const conda = condaSource(name, `${condaPackage}=${version}`, env, advice);

  const installed = [conda, download].find((each) => each && isInstalled(each));
  if (installed) return [installed];
  const useConda = !env.CURFEW_NO_CONDA && platform.os !== 'win32' && findCondaTool(env);
  const sources = [...(useConda ? [conda] : []), ...(download ? [download] : [])];
  if (sources.length > 0) return sources;
  const machine = `${platform.os} on ${platform.arch}`;
  throw new Error(`${name} is not on PATH, and curfew has no download of it for ${machine}. ${advice}`);
}

async function installFirst(sources: ProgramSource[], onProgress?: OnProgress): Promise<string> {
  const failures: string[] = [];
  for (const source of sources) {
    try {
      return await installOnce(source, onProgress);
    } catch (error) {
      failures.push(messageOf(error));
    }
  }
  throw new Error(failures.join('\n'));
}

function downloadSource(name: ProgramName, env: NodeJS.ProcessEnv, platform: Platform): ProgramSource | undefined {
  const release = releaseFor(name, platform);
  if (!release) return undefined;
  const folder = cacheFolder(env, `${name}-${PROGRAMS[name].version}-${platform.os}-${platform.arch}`);
  const place = { folder, path: join(folder, executableName(name)) };
  const advice = `Try again, put ${name} on PATH, or set CURFEW_DOWNLOAD_MIRROR.`;
  const install = (onProgress: OnProgress): Promise<void> =>
    downloadRelease(mirrored(release, env), place, onProgress).catch((error: unknown) => {
      throw new Error(`could not install ${name}: ${messageOf(error)}. ${advice}`);
    });
  return { ...place, install };
}
