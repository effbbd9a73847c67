// @kubernetes/client-node's ExecAuth tells a plugin neither the protocol's version nor the cluster, and quotes its
// output in errors, as test/unit/client-node.test.ts shows. It also gives it no terminal and no time limit.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Socket } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { isatty } from 'node:tty';
import * as z from 'zod';
import { formatSpan, MINUTE, SECOND } from '../model/values/duration.js';
import { objectIn } from '../model/values/fields.js';
import { messageOf } from '../model/values/text.js';
import type { Cluster, ExecConfig } from './kubeconfig-schema.js';

/** What a plugin or an auth provider hands out. */
export interface Issued {
  token?: string;
  cert?: string;
  key?: string;
  expiresAt?: number;
}

/** Enough for a login in a browser. A plugin that has the terminal may take any time. */
const UNATTENDED_TIMEOUT = 3 * MINUTE;
const STDERR_KEPT = 240;

const field = z
  .string()
  .nullish()
  .transform((value) => value || undefined);
const credentialSchema = z.object({
  status: z.object({ token: field, clientCertificateData: field, clientKeyData: field, expirationTimestamp: field }),
});

/** Runs a kubeconfig's `exec` plugin. Its errors never quote its standard output, which holds the secret. */
export async function runPlugin(
  exec: ExecConfig,
  cluster: Cluster,
  ca: string | undefined,
  signal: AbortSignal,
): Promise<Issued> {
  try {
    const interactive = exec.interactiveMode !== 'Never' && isatty(0);
    if (exec.interactiveMode === 'Always' && !interactive) {
      throw new Error('needs a terminal (interactiveMode is Always), and standard input is not one');
    }
    const spec = { interactive, cluster: exec.provideClusterInfo ? clusterInfo(cluster, ca) : undefined };
    const info = JSON.stringify({ apiVersion: exec.apiVersion, kind: 'ExecCredential', spec });
    return parseCredential(await outputOf(exec, info, interactive, signal));
  } catch (error) {
    throw new Error(`the credential plugin ${exec.command} ${messageOf(error)}`);
  }
}

function clusterInfo({ extensions, ...cluster }: Cluster, ca: string | undefined): object {
  const config = extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension;
  const data = ca && Buffer.from(ca).toString('base64');
  return { ...cluster, 'certificate-authority': undefined, 'certificate-authority-data': data, config };
}

async function outputOf(exec: ExecConfig, info: string, interactive: boolean, signal: AbortSignal): Promise<string> {
  const own = Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value]));
  const child = spawn(exec.command, exec.args ?? [], {
    env: { ...process.env, ...own, KUBERNETES_EXEC_INFO: info },
    stdio: interactive ? ['inherit', 'pipe', 'inherit'] : ['ignore', 'pipe', 'pipe'],
    killSignal: 'SIGKILL',
    signal,
  });
  let [stdout, stderr] = ['', ''];
  child.stdout?.setEncoding('utf8').on('data', (chunk: string) => (stdout += chunk));
  child.stderr?.setEncoding('utf8').on('data', (chunk: string) => {
    // It may be an address to open, so it is shown at once.
    process.stderr.write(chunk);
    stderr = (stderr + chunk).slice(-STDERR_KEPT);
  });
  const closed = new Promise((resolve) => child.once('close', resolve));
  const timer = interactive ? undefined : setTimeout(() => child.kill('SIGKILL'), UNATTENDED_TIMEOUT);
  try {
    await once(child, 'exit');
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new Error(code === 'ENOENT' ? `was not found. ${exec.installHint ?? ''}`.trim() : `did not run (${code})`);
  } finally {
    clearTimeout(timer);
  }
  // A browser that the plugin opened may hold its pipes for hours.
  await Promise.race([closed, delay(SECOND, undefined, { ref: false })]);
  for (const pipe of [child.stdout, child.stderr]) (pipe as Socket | null)?.unref();
  if (child.exitCode === 0) return stdout;
  if (child.killed) throw new Error(`did not finish in ${formatSpan(UNATTENDED_TIMEOUT)}`);
  const said = stderr.trim() ? `: ${stderr.trim()}` : '';
  throw new Error(`failed (${child.signalCode ?? `exit code ${child.exitCode}`})${said}`);
}

function parseCredential(output: string): Issued {
  const { status } = credentialSchema.safeParse(objectIn(output)).data ?? {};
  if (!status) throw new Error('printed something other than an ExecCredential in JSON');
  const { token, clientCertificateData: cert, clientKeyData: key } = status;
  if (!token && !cert) throw new Error('returned neither a token nor a client certificate');
  if (Boolean(cert) !== Boolean(key)) throw new Error('returned only one of a client certificate and its key');
  const expiresAt = Date.parse(status.expirationTimestamp ?? '');
  // Go writes the year 1 for a time that was never set.
  return { token, cert, key, expiresAt: expiresAt > 0 ? expiresAt : undefined };
}
