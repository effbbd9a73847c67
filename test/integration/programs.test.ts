import { execFileSync, spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { create } from 'tar';
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { findPrograms, PROGRAM_NAMES, type ProgramName } from '../../sandbox/programs.js';
import { findCondaProgram } from '../support/servers.js';
import { until } from '../support/wait.js';

const platform = { os: 'linux', arch: 'x64' } as const;
const KUBERNETES = '/release/v1.34.3/bin/linux/amd64';
const KUBECTL = `${KUBERNETES}/kubectl`;
const ETCD = '/etcd-io/etcd/releases/download/v3.4.16';
const TEMPORAL = '/temporalio/cli/releases/download/v1.7.0';

let root: string;
let env: NodeJS.ProcessEnv;
let files: Map<string, string | Buffer | ((response: ServerResponse) => void)>;
let requests: string[];

const mirror = createServer(({ url = '' }, response) => {
  requests.push(url);
  const file = files.get(url);
  if (typeof file === 'function') file(response);
  else response.writeHead(file ? 200 : 404).end(file);
});

const sha256 = (content: string | Buffer) => createHash('sha256').update(content).digest('hex');
const saying = (name: string) => `#!/bin/sh\necho ${name}\n`;
const outputOf = (path: string) => execFileSync(path, { encoding: 'utf8' }).trim();
const find = (...names: ProgramName[]) => findPrograms(names, { env, platform });
const cached = () => readdirSync(join(root, 'cache')).filter((name) => !/\.(lock|log)$/.test(name));
const halfOfKubectl = (response: ServerResponse, then?: () => void) =>
  response.writeHead(200, { 'content-length': saying('kubectl').length }).write('#!/bin/sh', then);

function writeProgram(path: string, script: string) {
  mkdirSync(dirname(join(root, path)), { recursive: true });
  writeFileSync(join(root, path), script, { mode: 0o755 });
}

function publishArchive(base: string, name: string, member: string, checksums: string, program: string) {
  writeProgram(member, saying(program));
  create({ sync: true, gzip: true, cwd: root, file: join(root, name) }, [member]);
  const archive = readFileSync(join(root, name));
  files.set(`${base}/${name}`, archive);
  files.set(`${base}/${checksums}`, `${sha256('')}  ${name}.sbom\n${sha256(archive)}  ${name}\n`);
}

function findKubectlElsewhere() {
  const script = `
    import { findPrograms } from './sandbox/programs.ts';
    const options = { ...JSON.parse(process.argv[1]), onProgress: console.error };
    process.stdout.write((await findPrograms(['kubectl'], options)).kubectl);`;
  const args = ['--import=tsx', '--input-type=module', '--eval', script, JSON.stringify({ env, platform })];
  return spawn(process.execPath, args);
}

beforeEach(async () => {
  root = mkdtempSync(join(tmpdir(), 'curfew-programs-'));
  files = new Map();
  requests = [];
  for (const name of ['kubectl', 'kube-apiserver', 'kube-controller-manager']) {
    files.set(`${KUBERNETES}/${name}`, saying(name)).set(`${KUBERNETES}/${name}.sha256`, sha256(saying(name)));
  }
  publishArchive(ETCD, 'etcd-v3.4.16-linux-amd64.tar.gz', 'etcd-v3.4.16-linux-amd64/etcd', 'SHA256SUMS', 'etcd');
  publishArchive(TEMPORAL, 'temporal_cli_1.7.0_linux_amd64.tar.gz', 'temporal', 'checksums.txt', 'temporal');
  await once(mirror.listen(0, '127.0.0.1'), 'listening');
  env = {
    PATH: join(root, 'bin'),
    CURFEW_CACHE_DIR: join(root, 'cache'),
    CURFEW_DOWNLOAD_MIRROR: `http://127.0.0.1:${(mirror.address() as AddressInfo).port}/`,
  };
});

afterEach(() => {
  mirror.close().closeAllConnections();
  rmSync(root, { recursive: true });
});

test('uses a program on PATH as it is', async () => {
  writeProgram('bin/kubectl', saying('mine'));
  expect(outputOf((await find('kubectl')).kubectl)).toBe('mine');
  expect(requests).toEqual([]);
});

describe('with no conda tool', () => {
  test('downloads every program once, and reports its progress', async () => {
    const steps: string[] = [];
    const paths = await findPrograms(PROGRAM_NAMES, { env, platform, onProgress: (...s) => steps.push(s.join(': ')) });
    expect(Object.values(paths).map(outputOf)).toEqual(PROGRAM_NAMES);
    expect(steps).toContainEqual(expect.stringMatching(/^Downloading kubectl from 127.0.0.1:\d+: 0 MB$/));
    requests = [];
    expect(await find(...PROGRAM_NAMES)).toEqual(paths);
    expect(requests).toEqual([]);
  });

  test('follows a redirect, as the real hosts send', async () => {
    files.set('/storage/kubectl', saying('kubectl'));
    files.set(KUBECTL, (response) => response.writeHead(302, { location: '/storage/kubectl' }).end());
    expect(outputOf((await find('kubectl')).kubectl)).toBe('kubectl');
  });

  test.each([
    ['has another checksum', KUBECTL, saying('other'), /kubectl has the checksum \w{64}, but .*sha256 says \w{64}/],
    ['has no checksum', `${KUBECTL}.sha256`, '<html>Sign in</html>', /has no SHA-256 checksum for kubectl/],
    ['is missing', KUBECTL, '', /amd64\/kubectl was not downloaded \(the server answered 404\).*on PATH/],
    ['is cut off', KUBECTL, (r: ServerResponse) => halfOfKubectl(r, () => r.socket?.end()), /other side closed/],
  ])('keeps nothing of a download that %s, and installs it on the next try', async (_, path, fault, message) => {
    const good = files.get(path)!;
    files.set(path, fault);
    await expect(find('kubectl')).rejects.toThrow(message);
    expect(cached()).toEqual([]);
    files.set(path, good);
    expect(outputOf((await find('kubectl')).kubectl)).toBe('kubectl');
  });

  test('downloads once for two processes at the same time', async () => {
    const held = new Promise<ServerResponse>((resolve) => files.set(KUBECTL, resolve));
    const first = find('kubectl');
    const response = await held;
    const second = findKubectlElsewhere();
    expect(String(await once(second.stderr, 'data'))).toContain(`Waiting for process ${process.pid}`);
    response.end(saying('kubectl'));
    expect(await text(second.stdout)).toBe((await first).kubectl);
    expect(requests).toEqual([`${KUBECTL}.sha256`, KUBECTL]);
  });

  test('starts again after an install was killed half way', async () => {
    files.set(KUBECTL, halfOfKubectl);
    const killed = findKubectlElsewhere();
    await until(() => requests.includes(KUBECTL));
    killed.kill('SIGKILL');
    await once(killed, 'exit');
    files.set(KUBECTL, saying('kubectl'));
    expect(outputOf((await find('kubectl')).kubectl)).toBe('kubectl');
  });

  test.each(['darwin', 'win32'] as const)('says what to do on %s, before it downloads anything', async (os) => {
    const found = findPrograms(['temporal', 'kube-apiserver'], { env, platform: { os, arch: 'arm64' } });
    await expect(found).rejects.toThrow(/kube-apiserver is not on PATH.*curfew dev --context kind-kind/);
    expect(requests).toEqual([]);
  });

  test('names a mirror that is not a URL', async () => {
    env.CURFEW_DOWNLOAD_MIRROR = 'nearby';
    await expect(find('kubectl')).rejects.toThrow('CURFEW_DOWNLOAD_MIRROR is "nearby", which is not a URL');
  });

  test('says how to get a program that only conda-forge has', async () => {
    await expect(findCondaProgram('helm', 'kubernetes-helm', { env })).rejects.toThrow(/micromamba.*Put helm on PATH/);
  });
});

describe('with a conda tool that fails', () => {
  beforeEach(() => writeProgram('bin/mamba', '#!/bin/sh\necho "$@"\nexit 3\n'));

  test('falls back to the download, and does not ask conda again', async () => {
    const steps: string[] = [];
    const options = { env, platform, onProgress: (step: string) => steps.push(step) };
    for (const _start of [1, 2]) expect(outputOf((await findPrograms(['etcd'], options)).etcd)).toBe('etcd');
    expect(steps.filter((step) => step.includes('conda-forge'))).toHaveLength(1);
  });

  test('asks conda-forge alone for the pinned version, and shows both failures if the download fails too', async () => {
    files.clear();
    await expect(find('etcd')).rejects.toThrow(
      /mamba exited with code 3.*--override-channels -c conda-forge etcd=3\.4\.16.*answered 404/s,
    );
  });

  test('says what to do where there is no download either', async () => {
    const found = findPrograms(['etcd'], { env, platform: { os: 'darwin', arch: 'arm64' } });
    await expect(found).rejects.toThrow(/mamba exited with code 3.*curfew dev --context kind-kind/);
    expect(requests).toEqual([]);
  });

  test('downloads with CURFEW_NO_CONDA, and goes on using that copy without it', async () => {
    const paths = await findPrograms(['etcd'], { env: { ...env, CURFEW_NO_CONDA: '1' }, platform });
    expect(outputOf(paths.etcd)).toBe('etcd');
    expect(await find('etcd')).toEqual(paths);
  });
});
