// The parts of the add-ons' containers.
import type { Container, EnvVar, Probe, VolumeMount } from 'kubernetes-types/core/v1.js';
import { literal, toArguments, type Flags } from '../flags.js';

export const NOBODY = 65534;
export const ETCD_PORT = 2379;

export const podArguments = (...layers: Flags[]): string[] => toArguments(...layers).map(literal);

/** For programs built on kingpin, which takes `--name` and `--no-name` for a switch, and no value. */
export const asSwitch = (arg: string): string =>
  arg.replace(/^(--[^=]+)=true$/, '$1').replace(/^--([^=]+)=false$/, '--no-$1');

export const fieldVariable = (name: string, fieldPath: string): EnvVar => ({
  name,
  valueFrom: { fieldRef: { fieldPath } },
});

export function readyAt(port: number, path: string, scheme?: 'HTTPS'): Probe {
  return { httpGet: { path, port, scheme }, periodSeconds: 2, timeoutSeconds: 3, failureThreshold: 5 };
}

/** For a container that needs no privilege, and writes only to its volumes. */
export const CONFINED: Container['securityContext'] = {
  readOnlyRootFilesystem: true,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ['ALL'] },
};

/** The same, for an image that would otherwise run as root. */
export const UNPRIVILEGED = { ...CONFINED, runAsUser: NOBODY };

/** From volume name to path. */
export function mounts(paths: Record<string, string>): VolumeMount[] {
  return Object.entries(paths).map(([name, mountPath]) => ({ name, mountPath }));
}

/** A lone etcd member for an add-on, which must have no access to the cluster's own. It needs the volume `data`. */
export function etcdContainer(image: string, listenAddress: string, flags: Flags = {}): Container {
  const url = `http://${listenAddress}:${ETCD_PORT}`;
  const own = { 'data-dir': '/data/etcd', 'listen-client-urls': url, 'advertise-client-urls': url };
  return {
    name: 'etcd',
    image,
    command: ['etcd'],
    args: podArguments(own, { 'auto-compaction-retention': '1h' }, flags),
    securityContext: CONFINED,
    volumeMounts: mounts({ data: '/data' }),
  };
}
