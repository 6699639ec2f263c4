import type { ChartSource } from '../../schemas/cluster/addons/sources.js';
import type { NodeSpec, Upstreams } from '../../schemas/protocol/scope.js';
import type { Member } from '../../schemas/stored/record.js';
import type { KubeObject } from '../object.js';
import type { Cluster, Expansions } from '../view.js';

export interface ChartRequest {
  kind: 'chart';
  release: string;
  chart: ChartSource;
  /** Values files, as text. */
  valuesFrom: string[];
  values: Record<string, unknown>;
  includeCrds: boolean;
}

/** Objects that someone else wrote. Reading them takes effects, so the activities do it. */
export type Source = {
  /** The add-on that they belong to. */
  addon: string;
  /** Where the cluster file asks for them. */
  field: string;
  /** For those that name none. */
  namespace: string;
} & (ChartRequest | { kind: 'manifest'; text: string });

/** Everything that add-ons are made from. */
export interface AddonView {
  cluster: Cluster;
  members: Member[];
  upstreams: Upstreams;
  /** Keys the digests of secret configuration. Unset, like `expansions`, where there is no cluster to ask. */
  digestKey?: string | undefined;
  expansions?: Expansions | undefined;
}

/** An add-on's objects, or none if it is disabled. */
export type Module = (view: AddonView) => KubeObject[];

type Addons = Cluster['addons'];
type Switchable = { [Key in keyof Addons]-?: Addons[Key] extends { enabled: boolean } | undefined ? Key : never };

/** The module of an add-on that is on if its section of `addons` is there and enabled. */
export function whenEnabled<Key extends Switchable[keyof Addons]>(
  key: Key,
  render: (settings: NonNullable<Addons[Key]>, view: AddonView) => KubeObject[],
): Module {
  return (view) => {
    const settings = view.cluster.addons[key];
    return settings?.enabled ? render(settings, view) : [];
  };
}

/** Everything that the cluster's objects are made from. */
export interface ClusterView extends AddonView {
  hosts: NodeSpec[];
  /** The cluster can still be given back to kubeadm, so its objects stay as they are. */
  isHeld?: boolean;
  /** For the Nodes of the hosts that have other settings, by each one's `applied`. */
  applied?: Cluster[] | undefined;
}
