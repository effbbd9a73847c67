// The linter's rule `curfew/layers`: a folder imports only from those before it here, so no two import each other.
import { dirname, join, relative, sep } from 'node:path';
import { fileURLToPath } from 'node:url';

const ROOT = fileURLToPath(new URL('..', import.meta.url));

const LAYERS = `
  model/values model/kubernetes model/policy model/environment model/status model/requests model/lifecycle
  model/lifecycle/stages model/stored model/messages model/cleaners model
  concurrency kube
  activities/shared activities/deletion activities/scheduler activities/probes activities/notify activities/steps
  activities/requests activities/sleep activities/forges
  activities/lifecycle activities/configmaps activities/finalizer activities/reaper activities
  workflows/stored workflows/ui workflows/loop workflows
  client sandbox sandbox/dev
  worker/settings worker/logging worker/temporal worker/watcher worker/requests worker
  cli/terminal cli/support cli/plan cli/why cli/doctor cli/import cli/commands cli
`
  .trim()
  .split(/\s+/);

const layers = {
  create(context) {
    const folderOf = (path) => relative(ROOT, dirname(path)).replaceAll(sep, '/');
    const own = folderOf(context.filename);
    function check({ source }) {
      if (!source?.value?.startsWith('.')) return;
      const other = folderOf(join(dirname(context.filename), source.value));
      if (!LAYERS.includes(other) || LAYERS.indexOf(other) > LAYERS.indexOf(own))
        context.report({ node: source, message: `${other}/ must come before ${own}/ in scripts/layers.js.` });
    }
    return {
      ImportDeclaration: check,
      ImportExpression: check,
      ExportNamedDeclaration: check,
      ExportAllDeclaration: check,
    };
  },
};

export default { meta: { name: 'curfew' }, rules: { layers } };
