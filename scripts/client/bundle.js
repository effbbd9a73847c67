// Bundles the command line and the library. What a command imports decides whether the client has it.
import { readFileSync } from 'node:fs';
import { dirname, isAbsolute, join, relative, sep } from 'node:path';
import { build } from 'rolldown';
import { parseAst } from 'rolldown/parseAst';

const OPERATOR_FOLDERS = ['kube', 'activities', 'worker', 'sandbox'];
/** The library reaches kube/ for requests through Kubernetes. A command that imports it reads the cluster itself. */
const LIBRARY_FOLDERS = ['client', 'kube'];

const REFUSAL_ID = '\0full-package-only';
const REFUSAL =
  'this command needs the full package, kube-curfew. You have kube-curfew-client, which only asks the workers.';

/** A file, and those of ours that load with it. */
function loadedWith(entry) {
  const files = new Set([entry]);
  for (const file of files) {
    for (const { source } of parseAst(readFileSync(file, 'utf8')).body) {
      if (source?.value.startsWith('.')) files.add(join(dirname(file), source.value));
    }
  }
  return [...files];
}

/** Makes each `import()` that leads to the operator's code throw an error that names the full package. */
function withoutOperator(dist) {
  const isIn = (folders, file) => folders.some((folder) => file.startsWith(join(dist, folder, sep)));
  const isOperators = (file) => isIn(OPERATOR_FOLDERS, file);
  return {
    name: 'without-operator',
    resolveId: {
      filter: { id: /^\./ },
      handler(source, importer, { kind }) {
        if (!importer?.startsWith(dist + sep) || isIn(LIBRARY_FOLDERS, importer)) return null;
        const file = join(dirname(importer), source);
        if (kind === 'dynamic-import') return loadedWith(file).some(isOperators) ? REFUSAL_ID : null;
        if (!isOperators(file)) return null;
        throw new Error(`${relative(dist, importer)} is in the client, so it must load ${source} with import().`);
      },
    },
    load: { filter: { id: /^\0full-package-only$/ }, handler: () => `throw new Error(${JSON.stringify(REFUSAL)});` },
  };
}

/** Writes the bundle to `dir`, with the entry points where `dist` has them. Returns the files that went into it. */
export async function bundle(dist, dir) {
  const { output } = await build({
    cwd: dirname(dist),
    input: {
      'cli/main': join(dist, 'cli/main.js'),
      'cli/kubectl-curfew': join(dist, 'cli/kubectl-curfew.js'),
      'client/index': join(dist, 'client/index.js'),
    },
    platform: 'node',
    // As Node resolves them, so that both packages run the same files.
    resolve: { mainFields: ['main'] },
    plugins: [withoutOperator(dist)],
    onLog(level, log, report) {
      // Left as a warning, it would be an import that fails on a user's machine.
      report(log.code === 'UNRESOLVED_IMPORT' ? 'error' : level, log);
    },
    checks: { pluginTimings: false },
    output: { dir, chunkFileNames: 'chunks/[name]-[hash].js', keepNames: true },
  });
  return output.flatMap(({ moduleIds }) => moduleIds).filter((id) => isAbsolute(id));
}
