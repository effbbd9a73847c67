import { basename, join } from 'node:path';
import { cacheFolder, type ProgramSource } from './cache.js';
import { spawnChild } from './child.js';
import { executableName, findOnPath } from './search-path.js';

export function findCondaTool(env: NodeJS.ProcessEnv): string | undefined {
  return ['micromamba', 'mamba', 'conda'].map((tool) => findOnPath(tool, env)).find(Boolean);
}

/** A conda-forge package, such as `etcd=3.4.16`, in an environment of its own. `advice` follows a failure. */
export function condaSource(program: string, spec: string, env: NodeJS.ProcessEnv, advice: string): ProgramSource {
  const folder = cacheFolder(env, `conda-${spec.replace(/[^\w.]+/g, '-')}`);
  return {
    folder,
    path: join(folder, 'bin', executableName(program)),
    async install(onProgress) {
      const tool = findCondaTool(env);
      if (!tool)
        throw new Error(`${program} is not on PATH, nor is micromamba, mamba or conda to install it. ${advice}`);
      onProgress(`Installing ${spec} from conda-forge with ${basename(tool)}`);
      const args = ['create', '--yes', '--quiet', '--prefix', folder, '--override-channels', '-c', 'conda-forge', spec];
      const child = spawnChild({ program: tool, args, env, logFile: `${folder}.log` });
      const { ok, how } = await child.ended;
      if (!ok) throw new Error(`could not install ${spec}: ${basename(tool)} ${how}. ${advice}\n${child.logTail()}`);
    },
  };
}
