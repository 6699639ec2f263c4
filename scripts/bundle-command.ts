// Makes the command a few files in place of a thousand, since finding and reading those is most of its start.
// In the bundle, `import()` of a CommonJS package gives its `default` alone.
import { readdir, readFile, rm } from 'node:fs/promises';
import { dirname, join, relative, resolve } from 'node:path';
import { build, type Plugin } from 'esbuild';

const OUT = 'dist/cli';
/** The services start once and load native code. They and the command must see the same classes of error. */
const UNBUNDLED = /\/(services|standing|failure)\.js$/;

/** The way from the bundle to what tsc made of a source file. */
const compiled = (source: string): string => relative(OUT, join('dist', relative('.', source))).replace(/\.ts$/, '.js');

const ownModules: Plugin = {
  name: 'own modules',
  setup(bundler) {
    bundler.onResolve({ filter: UNBUNDLED }, ({ path, importer }) =>
      /\.tsx?$/.test(importer) ? { path: compiled(resolve(dirname(importer), path)), external: true } : undefined,
    );
    // Modules find their shell scripts beside themselves.
    bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) => {
      const url = `new URL(${JSON.stringify(compiled(path))}, import.meta.url).href`;
      return { contents: (await readFile(path, 'utf8')).replaceAll('import.meta.url', url), loader: 'ts' };
    });
  },
};

for (const name of await readdir(OUT)) if (name.startsWith('bundled-')) await rm(join(OUT, name));
await build({
  entryPoints: ['cli/main.ts'],
  outdir: OUT,
  chunkNames: 'bundled-[hash]',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  external: ['ssh2', 'pino', 'undici'],
  // For the CommonJS packages among the bundled.
  banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
  plugins: [ownModules],
  logLevel: 'warning',
});
