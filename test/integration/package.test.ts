import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { spawnDev } from '../support/dev.js';

const root = mkdtempSync(join(tmpdir(), 'curfew-package-'));
afterAll(() => rmSync(root, { recursive: true }), 60_000);

const run = (cwd: string, program: string, ...args: string[]) => promisify(execFile)(program, args, { cwd });

function write(path: string, content: string | object) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content));
}

describe('the packed package, installed outside the checkout', () => {
  const project = join(root, 'project');
  const bin = (name: string) => join(project, 'node_modules/.bin', name);

  beforeAll(async () => {
    // Packing rebuilds dist/, which other tests are running from, so it is done in a copy.
    const copy = join(root, 'checkout');
    cpSync('.', copy, { recursive: true, filter: (path) => !/^(node_modules|dist|\.git)$/.test(basename(path)) });
    symlinkSync(resolve('node_modules'), join(copy, 'node_modules'));
    const { stdout } = await run(copy, 'npm', 'pack', '--silent');
    write(join(project, 'package.json'), { private: true, type: 'module' });
    await run(project, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', join(copy, stdout.trim()));
  }, 300_000);

  test('has both commands, and the types of its library', async () => {
    const { version, exports } = JSON.parse(readFileSync('package.json', 'utf8'));
    for (const name of ['curfew', 'kubectl-curfew']) {
      expect((await run(project, bin(name), '--version')).stdout).toContain(version);
    }
    expect(existsSync(join(project, 'node_modules/kube-curfew', exports['.'].types))).toBe(true);
  });

  test('runs curfew dev, on which curfew up and the library make real namespaces', async () => {
    const dev = await spawnDev([bin('curfew')], join(project, 'data'), ['--no-example']);
    onTestFinished(() => dev.signal('SIGINT'));
    write(
      join(project, 'ci.js'),
      `import { connect } from 'kube-curfew';
       const curfew = await connect();
       await curfew.up('from-library', { timeout: '1h' });
       await curfew.close();`,
    );
    await dev.shell(`'${bin('curfew')}' up from-cli --timeout 1h; node ../ci.js`);
    expect(await dev.shell('kubectl get namespaces -l curfew/ephemeral=true -o name')).toBe(
      'namespace/from-cli\nnamespace/from-library\n',
    );
  });
});

describe('what npm start runs first', () => {
  const project = join(root, 'small');
  const at = (path: string) => join(project, path);
  const steps = async () => (await run(project, 'node', 'scripts/ready.js')).stderr.match(/^(Installing|Building)/gm);

  async function lockDependency(version: string) {
    write(at('dependency/package.json'), { name: 'dependency', version });
    await run(project, 'npm', 'pack', './dependency');
    await run(project, 'npm', 'install', '--package-lock-only', '--no-audit', `./dependency-${version}.tgz`);
  }

  beforeAll(async () => {
    write(at('package.json'), { name: 'small', type: 'module', scripts: { prepare: 'node scripts/ready.js' } });
    write(at('tsconfig.json'), { include: ['model'] });
    write(at('model/rule.ts'), '');
    write(at('scripts/ready.js'), readFileSync('scripts/ready.js', 'utf8'));
    write(
      at('scripts/build.js'),
      `import fs from 'node:fs';
       fs.mkdirSync('dist', { recursive: true });
       fs.writeFileSync('dist/workflow-bundle.js', 'built');`,
    );
    await lockDependency('1.0.0');
  });

  test('installs in a fresh clone, and again when the lock has moved on', async () => {
    expect(await steps()).toContain('Installing');
    await lockDependency('2.0.0');
    expect(await steps()).toContain('Installing');
  });

  test('does nothing after a plain npm ci', async () => {
    await run(project, 'npm', 'ci', '--no-audit');
    expect(await steps()).toBeNull();
  });

  test.each([
    ['a source file changed', () => write(at('model/rule.ts'), '// changed')],
    ['a source file was deleted', () => rmSync(at('model/rule.ts'))],
    ['dist was deleted', () => rmSync(at('dist'), { recursive: true })],
  ])('builds once after %s', async (_, change) => {
    change();
    expect(await steps()).toEqual(['Building']);
    expect(await steps()).toBeNull();
  });
});
