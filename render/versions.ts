import { minorOf } from '../schemas/cluster/versions.js';

interface VersionFacts {
  pause: string;
  coredns: string;
  /** The version of AuthenticationConfiguration. */
  authentication: 'v1beta1' | 'v1';
  /** What the API server needs turned on to open its health checks alone to anonymous requests. */
  apiServerGates: Record<string, boolean>;
}

const NEWEST: VersionFacts = { pause: '3.10.2', coredns: 'v1.14.7', authentication: 'v1', apiServerGates: {} };

/** All that differs between Kubernetes minors. A newer minor is treated as the newest here. */
const KUBERNETES: Record<string, VersionFacts> = {
  '1.31': {
    pause: '3.10',
    coredns: 'v1.11.3',
    authentication: 'v1beta1',
    apiServerGates: { AnonymousAuthConfigurableEndpoints: true },
  },
  '1.32': { pause: '3.10', coredns: 'v1.11.3', authentication: 'v1beta1', apiServerGates: {} },
  '1.33': { pause: '3.10', coredns: 'v1.12.0', authentication: 'v1beta1', apiServerGates: {} },
  '1.34': { ...NEWEST, pause: '3.10.1', coredns: 'v1.12.1' },
  '1.35': { ...NEWEST, pause: '3.10.1', coredns: 'v1.12.4' },
  '1.36': { ...NEWEST, coredns: 'v1.14.2' },
  '1.37': NEWEST,
};

export function factsOfVersion(version: string): VersionFacts {
  return KUBERNETES[minorOf(version)] ?? NEWEST;
}

export function pauseImage({ kubernetes }: { kubernetes: { imageRegistry: string; version: string } }): string {
  return `${kubernetes.imageRegistry}/pause:${factsOfVersion(kubernetes.version).pause}`;
}
