import { imageName } from '../../schemas/cluster/names.js';
import { SlipwayError } from '../../schemas/failure.js';

export const DOCKER_HUB = 'docker.io';

export interface ImageName {
  registry: string;
  repository: string;
  /** A digest if there is one, and otherwise a tag. */
  reference: string;
  /** The name by which containerd looks for it. */
  full: string;
}

/** Fills in what a short name such as `nginx` leaves out, by Docker's rules, which containerd follows. */
export function parseImageName(text: string): ImageName {
  if (!imageName.safeParse(text).success) throw new SlipwayError(`${JSON.stringify(text)} is not an image's name.`);
  const [, name = '', tag = 'latest', digest] = /^(.+?)(?::([^:/@]+))?(?:@(.+))?$/.exec(text) ?? [];
  const [first = '', ...rest] = name.split('/');
  const isHost = rest.length > 0 && (/[.:]/.test(first) || first === 'localhost');
  const registry = isHost && first !== `index.${DOCKER_HUB}` ? first : DOCKER_HUB;
  const path = isHost ? rest.join('/') : name;
  const repository = registry === DOCKER_HUB && !path.includes('/') ? `library/${path}` : path;
  const full = `${registry}/${repository}${digest ? `@${digest}` : `:${tag}`}`;
  return { registry, repository, reference: digest ?? tag, full };
}
