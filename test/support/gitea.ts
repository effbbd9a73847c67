// A real Gitea on loopback, with one user.
import { mkdirSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { answers, freePort, LOOPBACK } from '../../sandbox/loopback.js';
import { Server } from '../../sandbox/server.js';
import { launch } from './cli.js';
import { findCondaProgram } from './servers.js';
import { until } from './wait.js';

const [USER, PASSWORD] = ['ana', 'only-for-this-test'];

export type Gitea = Awaited<ReturnType<typeof startGitea>>;

export async function startGitea(dir: string) {
  const program = await findCondaProgram('gitea', 'gitea=1.25');
  const [home, port] = [join(dir, 'gitea'), await freePort()];
  const [url, config] = [`http://${LOOPBACK}:${port}`, join(home, 'app.ini')];
  const sections = {
    server: { HTTP_ADDR: LOOPBACK, HTTP_PORT: port, ROOT_URL: `${url}/`, DISABLE_SSH: true, OFFLINE_MODE: true },
    database: { DB_TYPE: 'sqlite3', PATH: join(home, 'gitea.db'), SQLITE_TIMEOUT: 30_000, SQLITE_JOURNAL_MODE: 'WAL' },
    security: { INSTALL_LOCK: true },
    oauth2: { ENABLED: false },
    actions: { ENABLED: false },
    'cron.update_checker': { ENABLED: false },
    indexer: { ISSUE_INDEXER_TYPE: 'db' },
    log: { LEVEL: 'Warn' },
  };
  const lines = Object.entries(sections).flatMap(([name, keys]) => [
    `[${name}]`,
    ...Object.entries(keys).map(([key, value]) => `${key} = ${value}`),
  ]);
  mkdirSync(home);
  writeFileSync(config, ['I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true', ...lines, ''].join('\n'));
  // Its own git is beside it.
  const env = { HOME: home, GITEA_WORK_DIR: home, PATH: [dirname(program), process.env.PATH].join(delimiter) };
  const server = new Server({
    name: 'Gitea',
    program,
    args: ['web', '--config', config],
    env,
    logFile: join(dir, 'gitea.log'),
    isReady: () => answers(`${url}/api/v1/version`),
  });
  await server.start();
  const account = ['--username', USER, '--password', PASSWORD, '--email', 'ana@example.com'];
  const args = ['admin', 'user', 'create', '--config', config, '--must-change-password=false', ...account];
  const created = await launch(program, args, { ...env, USER: process.env.USER }).done;
  if (created.code !== 0) throw new Error(`Gitea made no user: ${created.stdout} ${created.stderr}`);

  async function call(method: string, path: string, body?: object) {
    const headers = { authorization: `Basic ${btoa(`${USER}:${PASSWORD}`)}`, 'content-type': 'application/json' };
    const response = await fetch(`${url}/api/v1/${path}`, { method, headers, body: body && JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path} answered ${response.status}: ${text}`);
    return text ? JSON.parse(text) : undefined;
  }

  async function createRepository(name: string, isPrivate = false) {
    await call('POST', 'user/repos', { name, private: isPrivate, auto_init: true, default_branch: 'main' });
    let root = `repos/${USER}/${name}`;
    return {
      async rename(to: string) {
        await call('PATCH', root, { name: to });
        root = `repos/${USER}/${to}`;
      },
      async open(head: string, title = 'Add a basket') {
        await call('POST', `${root}/contents/${head}`, { content: btoa(head), branch: 'main', new_branch: head });
        // Gitea learns of a new branch through a queue.
        const pull = await until(() => call('POST', `${root}/pulls`, { base: 'main', head, title }));
        const path = () => `${root}/pulls/${pull.number}`;
        return {
          url: pull.html_url as string,
          close: () => call('PATCH', path(), { state: 'closed' }),
          reopen: () => call('PATCH', path(), { state: 'open' }),
          // It refuses until it has checked for conflicts.
          merge: () =>
            until(() => call('POST', `${path()}/merge`, { Do: 'merge' }).then(() => true), { timeout: 60_000 }),
        };
      },
    };
  }

  return {
    url,
    createRepository,
    createToken: async (name: string): Promise<string> =>
      (await call('POST', `users/${USER}/tokens`, { name, scopes: ['read:repository'] })).sha1,
    revokeToken: (name: string) => call('DELETE', `users/${USER}/tokens/${name}`),
    stop: server.kill,
  };
}
