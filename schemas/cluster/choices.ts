// What a file may leave open. Each is chosen once, kept in the cluster's record, and filled in from there by later runs.
import type { ClusterSpec } from './spec.js';
import { etcdFor, PINNED_RUNTIME, type RuntimeVersions } from './versions.js';

export type Backend = NonNullable<NonNullable<ClusterSpec['network']['bridge']>['backend']>;

export interface Choices {
  etcd?: string | undefined;
  /** Unset where the hosts have their distribution's packages. */
  runtime?: Partial<RuntimeVersions> | undefined;
  /** Unset for direct routes, for as long as each host that joins can use them. */
  backend?: Backend | undefined;
  /** These two are unset until a cluster that 0.1.0 built has been asked. */
  unenforcedPolicies?: ClusterSpec['network']['unenforcedPolicies'];
  extendTokens?: boolean | undefined;
}

type Open = Pick<ClusterSpec, 'etcd' | 'containerd' | 'network' | 'controlPlane'>;

export const namesRuntime = ({ containerd: { version, runcVersion, cniVersion } }: Pick<Open, 'containerd'>): boolean =>
  (version ?? runcVersion ?? cniVersion) !== undefined;

/** For a cluster that is yet to be built, from the makers' releases. */
export function firstChoices({ kubernetes }: Pick<ClusterSpec, 'kubernetes'>): Choices {
  return {
    etcd: etcdFor(kubernetes.version),
    runtime: PINNED_RUNTIME,
    unenforcedPolicies: 'refuse',
    extendTokens: false,
  };
}

/** What a cluster with this recorded spec keeps. But what is less safe than the default lasts only while the file asks for it. */
export function choicesIn(recorded: Open): Choices {
  const { version, runcVersion, cniVersion } = recorded.containerd;
  return {
    etcd: recorded.etcd.version,
    runtime: namesRuntime(recorded) ? { version, runcVersion, cniVersion } : undefined,
    backend: recorded.network.bridge?.backend,
    unenforcedPolicies: recorded.network.unenforcedPolicies && 'refuse',
    extendTokens: recorded.controlPlane.apiServer.extendTokens && false,
  };
}

function filled<Section extends object>(section: Section, defaults: Partial<Section>): Section {
  const isOpen = ([key, value]: [string, unknown]): boolean =>
    value !== undefined && section[key as keyof Section] === undefined;
  return { ...section, ...Object.fromEntries(Object.entries(defaults).filter(isOpen)) };
}

/** What the spec names itself stands. */
export function withChoices<Spec extends Open>(spec: Spec, choices: Choices): Spec {
  const { etcd: version, runtime = {}, backend, unenforcedPolicies, extendTokens } = choices;
  const bridge = backend && { bridge: filled(spec.network.bridge ?? {}, { backend }) };
  return {
    ...spec,
    controlPlane: { ...spec.controlPlane, apiServer: filled(spec.controlPlane.apiServer, { extendTokens }) },
    etcd: filled(spec.etcd, { version }),
    containerd: filled(spec.containerd, runtime),
    network: { ...filled(spec.network, { unenforcedPolicies }), ...bridge },
  };
}
