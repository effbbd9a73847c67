import { installOnce, type OnProgress } from './cache.js';
import { condaSource } from './conda.js';
import { findOnPath } from './search-path.js';

const PROGRAMS = {
  temporal: 'temporalio-cli=1.7.0',
  etcd: 'etcd=3.4.16',
  'kube-apiserver': 'kubernetes-server=1.34.3',
  'kube-controller-manager': 'kubernetes-server=1.34.3',
  kubectl: 'kubernetes-client=1.34.3',
};

export type ProgramName = keyof typeof PROGRAMS;
export const PROGRAM_NAMES = Object.keys(PROGRAMS) as ProgramName[];

export interface FindOptions {
  onProgress?: OnProgress;
  env?: NodeJS.ProcessEnv;
}

/** The path of each program: from PATH, else from the cache, where it is installed on first use. */
export async function findPrograms<Name extends ProgramName>(
  names: readonly Name[],
  options: FindOptions = {},
): Promise<Record<Name, string>> {
  const paths = {} as Record<Name, string>;
  for (const name of names) paths[name] = await findCondaProgram(name, PROGRAMS[name], options);
  return paths;
}

/** The same for any program that conda-forge has: `findCondaProgram('helm', 'kubernetes-helm')`. */
export async function findCondaProgram(
  program: string,
  packageSpec: string,
  { env = process.env, onProgress }: FindOptions = {},
): Promise<string> {
  const advice = `Put ${program} on PATH.`;
  return findOnPath(program, env) ?? installOnce(condaSource(program, packageSpec, env, advice), onProgress);
}
