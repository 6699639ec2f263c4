// Where an image may be had, and with which login.
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import type { Settings } from '../../schemas/protocol/scope.js';
import { ifPresent } from '../artifacts/files.js';
import { isLocal } from '../artifacts/http.js';
import { DOCKER_HUB, type ImageName } from '../artifacts/image-name.js';
import { parseJson, Repository } from '../artifacts/registry.js';
import type { Context } from '../context.js';

const HUB_SERVER = 'registry-1.docker.io';

const login = z.object({
  auth: z.string().optional(),
  username: z.string().optional(),
  password: z.string().optional(),
});
const dockerConfig = z.object({ auths: z.record(z.string(), login) });

/** A login's key may be a URL, and Docker Hub goes by three names. */
function hostOf(server: string): string {
  const host = server.replace(/^https?:\/\//, '').split('/')[0] ?? '';
  return [DOCKER_HUB, `index.${DOCKER_HUB}`].includes(host) ? HUB_SERVER : host;
}

/** By host: those of `docker login`, then those of the registry secrets that can be read on this machine. */
export async function registryLogins({ tools }: Context, { registrySecrets }: Settings): Promise<Map<string, string>> {
  const own = join(process.env.DOCKER_CONFIG ?? join(homedir(), '.docker'), 'config.json');
  const texts = await Promise.all([
    ifPresent(readFile(own, 'utf8')),
    ...registrySecrets.map(async ({ dockerConfig }) => dockerConfig && tools.read(dockerConfig).catch(() => undefined)),
  ]);
  const entries = texts.flatMap((text = '') => Object.entries(parseJson(dockerConfig, text)?.auths ?? {}));
  return new Map(
    entries.flatMap(([server, { auth, username, password = '' }]): [string, string][] => {
      const encoded = auth || (username && Buffer.from(`${username}:${password}`).toString('base64'));
      if (encoded) tools.redactor.add(encoded);
      return encoded ? [[hostOf(server), encoded]] : [];
    }),
  );
}

/** As containerd tries them on a host: the registry's mirrors, then the registry. */
export function repositoriesOf(image: ImageName, { containerd }: Settings, logins: Map<string, string>): Repository[] {
  const { [image.registry]: own, _default: others = [] } = containerd.mirrors;
  const host = hostOf(image.registry);
  const origin = `${isLocal(`http://${host}`) ? 'http' : 'https'}://${host}`;
  return [...new Set([...(own ?? others), origin])].map(
    (server) => new Repository(server, image, logins.get(hostOf(server))),
  );
}
