import { defaultsPath, manifestPath, unitPath } from '../../render/paths.js';
import type { PodResource, Resource, ServiceResource } from '../../render/resource.js';
import type { Change } from '../remote/change.js';
import { escaped, type Operation } from '../remote/commit.js';
import type { Observation } from './observe.js';

type DigestOf = (path: string) => string | undefined;

/** Whether the host already has the files that name the daemon's program and give its flags. */
function isInPlace(seen: Observation, daemon: ServiceResource | PodResource, digestOf: DigestOf): boolean {
  const { name } = daemon;
  if (daemon.kind === 'service') {
    return [unitPath(name), defaultsPath(name)].every((path) => seen.path(path).digest === digestOf(path));
  }
  return seen.pod(name).some((digest) => seen.output.text(manifestPath(name)) === daemon.manifest(digest));
}

/** Has each program that is to run with new flags parse them. Help text would not do, as it hides some. */
export function flagChecks(seen: Observation, resources: Resource[], digestOf: DigestOf): Change[] {
  const checks = resources.flatMap((daemon): Change[] => {
    if (daemon.kind !== 'service' && daemon.kind !== 'pod') return [];
    const { name, program } = daemon;
    if (!program || isInPlace(seen, daemon, digestOf)) return [];
    const words = escaped([program.path, ...program.args].map((word) => `${word.replaceAll('\n', ' ')}\n`).join(''));
    const operation: Operation = ['begin_check', name, words, program.image ?? ''];
    const subject = `the flags of ${name}`;
    return [{ action: 'check', subject, fingerprint: words, operations: [operation], undo: [] }];
  });
  checks.at(-1)?.operations.push(['end_checks']);
  return checks;
}
