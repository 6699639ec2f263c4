// Makes the command and the Temporal worker a few files in place of a thousand, since finding and reading those is
// most of their start. In a bundle, `import()` of a CommonJS package gives its `default` alone.
import { readdir, readFile, rm } from 'node:fs/promises';
import { dirname, join, relative, resolve } from 'node:path';
import { build, type BuildOptions, type Plugin } from 'esbuild';

/** The services start once and load native code. All must see the same classes of error. */
const UNBUNDLED = /\/(services|standing|failure)\.js$/;
const EXTERNAL = ['ssh2', 'pino', 'undici'];

function ownModules(outdir: string): Plugin {
  /** The way from the bundle to what tsc made of a source file. */
  const compiled = (source: string): string =>
    `./${relative(outdir, join('dist', relative('.', source)))}`.replace(/\.ts$/, '.js');
  return {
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
}

/** Takes the place of what tsc made of `entry`. */
async function bundle(entry: string, options: BuildOptions): Promise<void> {
  const outdir = join('dist', dirname(entry));
  for (const name of await readdir(outdir)) if (name.startsWith('bundled-')) await rm(join(outdir, name));
  await build({
    entryPoints: [entry],
    outdir,
    chunkNames: 'bundled-[hash]',
    bundle: true,
    format: 'esm',
    platform: 'node',
    target: 'node20',
    // For the CommonJS packages among the bundled.
    banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
    plugins: [ownModules(outdir)],
    logLevel: 'warning',
    ...options,
  });
}

await bundle('cli/main.ts', { splitting: true, external: EXTERNAL });
// It is one file, since a worker may outlast its installation. Temporal's packages start threads from their own files.
await bundle('workers/worker.ts', { external: [...EXTERNAL, '@temporalio/*'] });
