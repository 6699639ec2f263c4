import { createHmac } from 'node:crypto';
import type { Cluster } from '../../render/view.js';
import { clusterSpec, type SshSettings } from '../../schemas/cluster/index.js';
import { mapReferences } from '../../schemas/cluster/map-references.js';
import type { Reference, Resolved } from '../../schemas/cluster/reference.js';
import { PinError } from '../../schemas/failure.js';
import type { Settings } from '../../schemas/protocol/scope.js';
import type { KeyBundle } from '../../schemas/stored/keys.js';
import { nameOf } from './references.js';

type Read = (reference: Reference) => Promise<string>;

/** A digest that says nothing of a secret to anyone without the cluster's keys. */
export function keyedDigest(keys: KeyBundle, ...parts: string[]): string {
  return createHmac('sha256', keys.digestKey).update(JSON.stringify(parts)).digest('hex').slice(0, 32);
}

function replaceIn({ ssh, backup, run, ...rest }: Settings, replace: (reference: Reference) => string): Cluster {
  return mapReferences(clusterSpec, rest, replace) as Cluster;
}

/** The cluster with a placeholder for each reference. */
export function masked(settings: Settings): Cluster {
  return replaceIn(settings, (reference) => `<${nameOf(reference)}>`);
}

export function referencesIn(settings: Settings): Reference[] {
  const found = new Map<string, Reference>();
  replaceIn(settings, (reference) => {
    found.set(nameOf(reference), reference);
    return '';
  });
  return [...found.values()];
}

async function readAll(references: Reference[], read: Read): Promise<Map<string, string>> {
  return new Map(await Promise.all(references.map(async (each) => [nameOf(each), await read(each)] as const)));
}

export async function pinReferences(settings: Settings, read: Read, keys: KeyBundle): Promise<Record<string, string>> {
  const values = await readAll(referencesIn(settings), read);
  return Object.fromEntries([...values].map(([name, text]) => [name, keyedDigest(keys, text)]));
}

/** With `pinned`, a value that differs is a `PinError`: hosts must not end up with a mix. */
export async function resolveCluster(
  settings: Settings,
  read: Read,
  pinned?: { pins: Record<string, string>; keys: KeyBundle },
): Promise<Cluster> {
  const values = await readAll(referencesIn(settings), read);
  for (const [name, text] of values) {
    if (pinned && pinned.pins[name] !== keyedDigest(pinned.keys, text)) {
      throw new PinError(`${name} has changed since the run began. Put it back and resume, or cancel and apply again.`);
    }
  }
  return replaceIn(settings, (reference) => values.get(nameOf(reference)) ?? '');
}

export async function resolveSsh(ssh: SshSettings, read: Read): Promise<Resolved<SshSettings>> {
  const references: Reference[] = [];
  mapReferences(clusterSpec, { ssh }, (reference) => references.push(reference));
  const values = await readAll(references, read);
  const resolved = mapReferences(clusterSpec, { ssh }, (reference) => values.get(nameOf(reference)));
  return (resolved as { ssh: Resolved<SshSettings> }).ssh;
}
