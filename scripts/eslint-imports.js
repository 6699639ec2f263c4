// ESLint rules for the direction of imports. Unlike the published ones, they count `import type` and `import()` too.
import { existsSync, readFileSync, statSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import ts from 'typescript';

const fromRoot = (path) => relative(join(import.meta.dirname, '..'), path);
function resolved(file, name) {
  const path = join(dirname(file), name).replace(/\.js$/, '.ts');
  return existsSync(`${path}x`) ? `${path}x` : path;
}

/** A rule that asks `complaint` about each relative import. */
const rule = (complaint) => ({
  meta: { schema: false },
  create: (context) => ({
    '[source.value=/^[.]/]'(node) {
      const isType = [node.importKind, node.exportKind].includes('type') || node.type === 'TSImportType';
      const message = complaint(context, resolved(context.filename, node.source.value), isType);
      if (message) context.report({ node, message });
    },
  }),
});

const layers = rule(({ filename, options: [folders, rows] }, target, isType) => {
  const [[from, part], [to, other]] = [filename, target].map((path) => fromRoot(path).split('/'));
  if (from === to) {
    if (from !== 'activities' || part === other) return undefined;
    const [own, theirs] = [part, other].map((name) => rows.findIndex((row) => row.includes(name)));
    return (theirs < 0 || theirs >= own) && `activities/${part} may not import ${other} (see eslint.config.js).`;
  }
  const { values = [], types = [] } = folders[from];
  const allowed = ['schemas', 'package.json', ...values, ...(isType ? types : [])];
  return !allowed.includes(to) && `${from}/ may not import ${to}/ (see eslint.config.js).`;
});

/** By path and time of change, since an editor keeps the rule loaded. */
const known = new Map();

function importsOf(file) {
  const changed = statSync(file, { throwIfNoEntry: false })?.mtimeMs;
  if (changed === undefined) return [];
  if (known.get(file)?.changed !== changed) {
    const names = ts.preProcessFile(readFileSync(file, 'utf8')).importedFiles.map(({ fileName }) => fileName);
    known.set(file, { changed, files: names.filter((name) => name[0] === '.').map((name) => resolved(file, name)) });
  }
  return known.get(file).files;
}

const noCycle = rule(({ filename }, target) => {
  // A map's iterator reaches what is added meanwhile, so this searches breadth first.
  const routes = new Map([[target, [target]]]);
  for (const [file, route] of routes) {
    if (file === filename) return `Import cycle: ${[filename, ...route].map(fromRoot).join(' -> ')}`;
    for (const next of importsOf(file)) if (!routes.has(next)) routes.set(next, [...route, next]);
  }
  return undefined;
});

export default { rules: { layers, 'no-cycle': noCycle } };
