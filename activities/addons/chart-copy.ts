import { mkdir, mkdtemp, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { extract } from 'tar';
import { SlipwayError } from '../../schemas/failure.js';
import { ifPresent } from '../artifacts/files.js';
import { PRELUDE, rewriteTemplate } from './rewrite.js';

/** Helm renders the deepest path first. */
const PRELUDE_PATH = `templates/${'z/'.repeat(32)}slipway.yaml`;
/** Takes a path in a chart to the path in the subchart that has it. */
const SUBCHARTS = /^(charts\/[^/]+\/)+/;

/** A chart with its templates rewritten. It holds none of the release's values. */
export interface ChartCopy {
  path: string;
  /** Its Chart.yaml, and each subchart's. */
  identities: string[];
  /** The files under each `crds` directory. */
  crds: string[];
  /** The text of each values.schema.json. */
  schemas: string[];
  asksForApis: boolean;
  /** What its templates quote that looks like an API version, or a kind in one. */
  apisNamed: Set<string>;
}

async function copyFile(from: string, copy: ChartCopy, name: string): Promise<void> {
  const local = name.replace(SUBCHARTS, '');
  if (/^charts\/[^/_.][^/]*\.tgz$/.test(local)) return copyArchive(from, copy, `${name}.d`);
  const bytes = await readFile(from);
  if (local === 'Chart.yaml') copy.identities.push(bytes.toString());
  if (local === 'values.schema.json') copy.schemas.push(bytes.toString());
  if (/^crds\/.*\.(ya?ml|json)$/i.test(local)) copy.crds.push(bytes.toString());
  else copy.asksForApis ||= bytes.includes('.APIVersions');
  if (local.startsWith('templates/'))
    for (const [api] of bytes.toString().matchAll(/(?<=")[a-z\d.-]+\/v\d\w*(\/\w+)?(?=")/g)) copy.apisNamed.add(api);
  await writeFile(join(copy.path, name), local.startsWith('templates/') ? rewriteTemplate(bytes.toString()) : bytes);
}

async function copyDirectory(from: string, copy: ChartCopy, name: string): Promise<void> {
  await mkdir(join(copy.path, name), { recursive: true });
  for (const entry of (await readdir(from)).filter((each) => each !== '.git').sort()) {
    const found = await ifPresent(stat(join(from, entry)));
    if (found?.isDirectory()) await copyDirectory(join(from, entry), copy, join(name, entry));
    if (found?.isFile()) await copyFile(join(from, entry), copy, join(name, entry));
  }
}

async function copyArchive(file: string, copy: ChartCopy, name: string): Promise<void> {
  const cwd = await mkdtemp(join(dirname(copy.path), 'archive-'));
  // Helm reads only an archive's plain files, and ignores none of them.
  const filter = (path: string, entry: object): boolean =>
    'type' in entry && entry.type === 'File' && !path.endsWith('/.helmignore');
  await extract({ file, cwd, strip: 1, strict: true, preserveOwner: false, filter });
  await copyDirectory(cwd, copy, name);
}

async function fill(copy: ChartCopy, chart: string): Promise<void> {
  const found = await ifPresent(stat(chart));
  if (!found) throw new SlipwayError(`the chart ${chart} is not found`);
  await (found.isDirectory() ? copyDirectory : copyArchive)(chart, copy, '');
  if (copy.identities.length === 0) throw new SlipwayError(`${chart} is not a chart: it has no Chart.yaml`);
  await mkdir(dirname(join(copy.path, PRELUDE_PATH)), { recursive: true });
  await writeFile(join(copy.path, PRELUDE_PATH), PRELUDE);
}

/** Lends a copy of the chart in a directory or an archive. */
export async function withChartCopy<T>(chart: string, use: (copy: ChartCopy) => Promise<T>): Promise<T> {
  const scratch = await mkdtemp(join(tmpdir(), 'slipway-chart-'));
  const copy: ChartCopy = {
    path: join(scratch, 'chart'),
    identities: [],
    crds: [],
    schemas: [],
    asksForApis: false,
    apisNamed: new Set(),
  };
  try {
    await fill(copy, chart).catch((error: NodeJS.ErrnoException) => {
      throw error instanceof SlipwayError ? error : new SlipwayError(`cannot read the chart ${chart} (${error.code})`);
    });
    return await use(copy);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
