// What gathers beside a cluster's settings as it is described.
import { join } from 'node:path';
import { renderHost } from '../../render/host.js';
import type { HostView } from '../../render/view.js';
import type { Reference } from '../../schemas/cluster/reference.js';
import { FlagSet } from '../kubeadm/flags.js';

export class Draft {
  /** The texts that go into files beside the cluster file, by their names. */
  readonly files = new Map<string, string>();
  /** What is not in the file, and what becomes of it. */
  readonly notes = new Set<string>();

  constructor(private readonly directory: string) {}

  /** The same text under the same name is one file. */
  attach(name: string, text: string): Reference {
    const plain = name.replace(/[^\w.-]+/g, '-').replace(/^\./, '');
    let free = plain;
    for (let count = 2; (this.files.get(free) ?? text) !== text; count++) free = `${count}-${plain}`;
    this.files.set(free, text);
    return { file: join(this.directory, free) };
  }

  readonly read = (reference: Reference): Promise<string> =>
    Promise.resolve(('file' in reference && this.files.get(reference.file.slice(this.directory.length + 1))) || '');
}

/** What Slipway would give a host, to set beside what kubeadm has. */
export function rendered(view: HostView): { flagsOf(daemon: string): FlagSet; textOf(path: string): string } {
  const resources = [...renderHost(view).values()].flat();
  return {
    flagsOf: (daemon) =>
      new FlagSet(
        resources.flatMap((each) => (each.kind === 'service' && each.name === daemon && each.program?.args) || []),
      ),
    textOf: (path) =>
      resources.flatMap((each) => (each.kind === 'file' && each.path === path ? each.content : [])).join(''),
  };
}
