// The formula's namespaces and registry secrets.
import { SYSTEM_NAMESPACES } from '../../schemas/cluster/rules.js';
import type { Context } from './context.js';
import type { Key } from './key.js';

const isWanted = (key: Key): boolean => key.at('enabled').required('Write true to have it, or false.').isOn();

function dockerConfigOf(source: Key): string | undefined {
  const encoded = source.required('Add the Docker config.json, in base64.').secret();
  if (encoded === undefined) return undefined;
  const text = Buffer.from(encoded, 'base64').toString();
  try {
    if (typeof (JSON.parse(text) as { auths?: unknown }).auths === 'object') return text;
  } catch {
    // The parser's message would quote the secret.
  }
  const fix = 'Write what "base64 -w0 ~/.docker/config.json" prints.';
  return source.refuse('is not a Docker config.json in base64', fix);
}

export function importObjects({ draft }: Context, master: Key): void {
  for (const key of master.at('namespace').entries()) {
    if (isWanted(key)) draft.set(['namespaces', key.name], 'present', key);
    else if (SYSTEM_NAMESPACES.includes(key.name)) key.warn('is a system namespace, and stays.');
    else draft.set(['namespaces', key.name], 'absent', key);
  }
  for (const key of master.at('registry.secret').entries()) {
    const path = draft.push('registrySecrets', { name: key.name }, key);
    draft.copy(path, key, { namespace: 'namespace' });
    if (isWanted(key)) {
      const source = key.at('key');
      draft.set([...path, 'dockerConfig'], draft.file(`registry-${key.name}.json`, dockerConfigOf(source)), source);
    } else {
      draft.set([...path, 'state'], 'absent');
    }
  }
}
