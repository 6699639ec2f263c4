import { INVENTORY, Observation, originalOf } from '../../activities/host/observe.js';
import { sha256 } from '../../activities/remote/commit.js';
import { Output } from '../../activities/remote/script.js';
import type { Inventory } from '../../schemas/stored/host.js';

type Texts = Record<string, string | undefined>;

/** What a script would print. `texts` are files by path and commands' outputs by name; undefined is missing. */
export function outputOf(texts: Texts, records: string[][] = [], stderr = '') {
  const rows = Object.entries(texts).flatMap(([name, text]) =>
    text === undefined ? [] : [['text', name, Buffer.from(text).toString('base64')]],
  );
  return new Output({ code: 0, stdout: [...rows, ...records].map((row) => `${row.join('\t')}\n`).join(''), stderr });
}

export interface Sketch {
  texts?: Texts;
  files?: Record<string, { content: string; mode?: number; owner?: string }>;
  directories?: Record<string, number>;
  links?: Record<string, string>;
  /** `state` is systemd's ActiveState, and `startedWith` has the contents of each input when the unit started. */
  units?: Record<string, { active?: boolean; state?: string; enabled?: boolean; startedWith?: Record<string, string> }>;
  /** The digest with which each static pod runs. */
  pods?: Record<string, string>;
  unhealthy?: string[];
  inventory?: Partial<Inventory>;
  /** The contents of the file that Slipway replaced at each path. */
  originals?: Record<string, string>;
}

/** A host, as observe.sh would report it. Units are active and enabled unless the sketch says otherwise. */
export function observed(sketch: Sketch) {
  const { files = {}, directories = {}, links = {}, units = {}, pods = {}, unhealthy = [], inventory } = sketch;
  const texts: Texts = {
    pods: Object.entries(pods)
      .map((pod) => pod.join(':'))
      .join('\n'),
    [INVENTORY]: inventory && JSON.stringify({ version: 1, paths: [], adopted: [], services: [], ...inventory }),
  };
  const records = unhealthy.map((name) => ['unhealthy', name]);
  for (const [path, { content, mode = 0o644, owner = '0:0' }] of Object.entries(files)) {
    texts[path] = content;
    records.push(['path', path, 'file', mode.toString(8), owner, '']);
  }
  for (const [path, mode] of Object.entries(directories)) {
    records.push(['path', path, 'directory', mode.toString(8), '0:0']);
  }
  for (const [path, content] of Object.entries(sketch.originals ?? {})) {
    const place = originalOf(path);
    records.push(['original', place, place], ['path', place, 'file', '640', '1000:1000', sha256(content)]);
  }
  records.push(['entries', btoa(Object.keys({ ...files, ...directories, ...links }).join('\0'))]);
  for (const [path, target] of Object.entries(links)) records.push(['path', path, 'link', '777', '0:0', target]);

  const blocks = Object.entries(units).map(([name, { active = true, state, enabled = true, startedWith }]) => {
    const digests = Object.entries(startedWith ?? {}).map(([path, content]) => `${sha256(content)}  ${path}`);
    if (startedWith) texts[`/run/slipway/started/${name}`] = ['invocation-1', ...digests].join('\n');
    return [
      `Id=${name}.service`,
      `ActiveState=${state ?? (active ? 'active' : 'inactive')}`,
      `UnitFileState=${enabled ? 'enabled' : 'disabled'}`,
      'InvocationID=invocation-1',
    ].join('\n');
  });
  return new Observation(outputOf({ ...texts, units: blocks.join('\n\n'), ...sketch.texts }, records));
}
