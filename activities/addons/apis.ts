// The kinds that a cluster serves, as a chart's `.Capabilities` and `lookup` need them.
import type { KubeObject } from '../../render/object.js';
import type { ServedKind } from '../kube/api.js';

/** By API version, the kinds in a namespace and then the others. */
const STABLE_KINDS: Record<string, [namespaced: string, clusterWide?: string]> = {
  v1: [
    'ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount',
    'Namespace Node PersistentVolume',
  ],
  'admissionregistration.k8s.io/v1': [
    '',
    'MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration',
  ],
  'apiextensions.k8s.io/v1': ['', 'CustomResourceDefinition'],
  'apiregistration.k8s.io/v1': ['', 'APIService'],
  'apps/v1': ['ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet'],
  'authentication.k8s.io/v1': ['', 'TokenReview'],
  'authorization.k8s.io/v1': ['', 'SubjectAccessReview'],
  'autoscaling/v1': ['HorizontalPodAutoscaler'],
  'autoscaling/v2': ['HorizontalPodAutoscaler'],
  'batch/v1': ['CronJob Job'],
  'certificates.k8s.io/v1': ['', 'CertificateSigningRequest'],
  'coordination.k8s.io/v1': ['Lease'],
  'discovery.k8s.io/v1': ['EndpointSlice'],
  'events.k8s.io/v1': ['Event'],
  'flowcontrol.apiserver.k8s.io/v1': ['', 'FlowSchema PriorityLevelConfiguration'],
  'networking.k8s.io/v1': ['Ingress NetworkPolicy', 'IngressClass'],
  'node.k8s.io/v1': ['', 'RuntimeClass'],
  'policy/v1': ['PodDisruptionBudget'],
  'rbac.authorization.k8s.io/v1': ['Role RoleBinding', 'ClusterRole ClusterRoleBinding'],
  'scheduling.k8s.io/v1': ['', 'PriorityClass'],
  'storage.k8s.io/v1': ['CSIStorageCapacity', 'CSIDriver CSINode StorageClass VolumeAttachment'],
};

/** For where no API server is asked, so that the plural need only be unique. */
export const assumedKind = (apiVersion: string, kind: string, namespaced = true): ServedKind => ({
  apiVersion,
  kind,
  plural: `${kind.toLowerCase()}s`,
  namespaced,
});

/** What a new cluster serves. */
export const BUILT_IN_KINDS = Object.entries(STABLE_KINDS).flatMap(([apiVersion, lists]) =>
  lists.flatMap((list, index) => (list ? list.split(' ').map((kind) => assumedKind(apiVersion, kind, !index)) : [])),
);

interface Definition {
  group?: string;
  scope?: string;
  names?: { kind?: string; plural?: string };
  versions?: { name?: string; served?: boolean }[];
}

/** The kinds that the CRDs among these objects bring. */
export function kindsDefinedBy(objects: KubeObject[]): ServedKind[] {
  return objects
    .filter(({ kind }) => kind === 'CustomResourceDefinition')
    .flatMap(({ spec }) => {
      const { group, scope, names, versions } = (spec ?? {}) as Definition;
      return (Array.isArray(versions) ? versions : [])
        .filter(({ served }) => served)
        .map(({ name }) => ({
          apiVersion: `${group}/${name}`,
          kind: String(names?.kind),
          plural: String(names?.plural),
          namespaced: scope !== 'Cluster',
        }));
    });
}

export const kindId = ({ apiVersion, kind }: Pick<ServedKind, 'apiVersion' | 'kind'>): string =>
  `${apiVersion}/${kind}`;
