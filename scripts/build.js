// Compiles the source to dist/ and prebuilds the workflow bundle, which saves each worker start about two seconds.
import { execFileSync } from 'node:child_process';
import { chmodSync, rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const inProject = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

rmSync(inProject('dist'), { recursive: true, force: true });
execFileSync(process.execPath, [inProject('node_modules/typescript/bin/tsc'), '-p', inProject('tsconfig.json')], {
  stdio: 'inherit',
});
chmodSync(inProject('dist/worker/main.js'), 0o755);

const { bundleWorkflowCode, DefaultLogger } = await import('@temporalio/worker');
const { code } = await bundleWorkflowCode({
  workflowsPath: inProject('dist/workflows/index.js'),
  payloadConverterPath: inProject('dist/workflows/guards.js'),
  workflowInterceptorModules: [inProject('dist/workflows/guards.js')],
  logger: new DefaultLogger('ERROR'),
});
writeFileSync(inProject('dist/workflow-bundle.js'), code);
