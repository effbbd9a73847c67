import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { KubeConfig, type User } from '@kubernetes/client-node';
import { parse } from 'yaml';
import { messageOf, quote, sample } from '../../model/text.js';
import { SERVICE_ACCOUNT } from './service-account.js';

export interface KubeOptions {
  /** Files, as in the KUBECONFIG variable. */
  kubeconfig?: string;
  context?: string;
}

/** Finds the cluster as kubectl does, except that it never falls back to localhost:8080. */
export function loadKubeconfig({ kubeconfig = process.env.KUBECONFIG, context }: KubeOptions): KubeConfig {
  const wanted = kubeconfig ? kubeconfig.split(delimiter).filter(Boolean) : [join(homedir(), '.kube', 'config')];
  const files = wanted.filter((file) => existsSync(file));
  const config = new KubeConfig();
  if (files.length > 0) merge(config, files.map(loadFile));
  else if (!kubeconfig && process.env.KUBERNETES_SERVICE_HOST && existsSync(`${SERVICE_ACCOUNT}/token`)) {
    config.loadFromCluster();
  } else {
    throw new Error(
      `no kubeconfig at ${wanted.join(' or ')}, and no service account. Set KUBECONFIG, or try \`curfew dev\` for a sandbox.`,
    );
  }

  if (context !== undefined) config.setCurrentContext(context);
  if (!config.getCurrentCluster()) {
    const known = sample(config.contexts.map(({ name }) => quote(name))) || 'none';
    const problem = config.currentContext
      ? `no context ${quote(config.currentContext)} with a cluster`
      : 'no current context';
    throw new Error(`the kubeconfig has ${problem}. Choose one with --context (it has: ${known}).`);
  }
  return config;
}

/** The first file to define a name wins. The library's own merge throws on a repeated one. */
function merge(config: KubeConfig, parts: KubeConfig[]): void {
  config.loadFromOptions({
    clusters: parts.flatMap((part) => part.clusters),
    users: parts.flatMap((part) => part.users),
    contexts: parts.flatMap((part) => part.contexts),
    currentContext: parts.find((part) => part.currentContext)?.currentContext ?? '',
  });
}

function loadFile(file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    const raw = parse(readFileSync(file, 'utf8')) as {
      users?: { name: string; user?: { tokenFile?: string } }[];
    } | null;
    if (raw) config.loadFromFile(file);
    // The library ignores tokenFile, but has a provider that does the same and follows rotation.
    config.users = config.users.map((user): User => {
      const tokenFile = raw?.users?.find(({ name }) => name === user.name)?.user?.tokenFile;
      if (!tokenFile) return user;
      return { ...user, token: undefined, authProvider: { config: { tokenFile: resolve(dirname(file), tokenFile) } } };
    });
  } catch (error) {
    // The lines after the first quote the file, which holds credentials.
    throw new Error(`cannot read the kubeconfig ${file}: ${messageOf(error).split('\n')[0]}`);
  }
  return config;
}
