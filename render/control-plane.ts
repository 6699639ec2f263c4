import { httpsUrl } from './addresses.js';
import { isHeld, kubeadmPod } from './adoption.js';
import { apiServer } from './api-server.js';
import { pairOf } from './certificates.js';
import { asService, asStaticPod, component, type Component } from './component.js';
import { credentialsOf } from './files.js';
import { featureGates, type Flags } from './flags.js';
import { CA_CHAIN, caPath, kubeconfigPath, PORTS, SERVICE_ACCOUNT } from './paths.js';
import type { Resource } from './resource.js';
import { signingCaPath } from './trust.js';
import { isControlPlane, runsStaticPods, type HostView } from './view.js';

function controllerFlags({ cluster }: HostView, user: 'controller-manager' | 'scheduler'): Flags {
  const path = kubeconfigPath(user);
  const [cert, key] = pairOf(user);
  return {
    kubeconfig: path,
    'authentication-kubeconfig': path,
    'authorization-kubeconfig': path,
    'bind-address': '127.0.0.1',
    'tls-cert-file': cert,
    'tls-private-key-file': key,
    'leader-elect': true,
    'feature-gates': featureGates(cluster.kubernetes.featureGates),
  };
}

function controllerManager(view: HostView): Component {
  const { name, network, controlPlane } = view.cluster;
  const settings = controlPlane.controllerManager;
  const files = {
    'cluster-signing-cert-file': signingCaPath(view.keys),
    'cluster-signing-key-file': caPath('cluster', 'key'),
    'service-account-private-key-file': `${SERVICE_ACCOUNT}.key`,
  };
  // It ignores both ranges unless it allocates.
  const ranges = {
    'allocate-node-cidrs': true,
    'cluster-cidr': network.podCidr,
    'service-cluster-ip-range': network.serviceCidr,
  };
  const flags: Flags = {
    ...controllerFlags(view, 'controller-manager'),
    'cluster-name': settings.clusterName ?? name,
    'root-ca-file': CA_CHAIN,
    'use-service-account-credentials': true,
    // At the default of 20, its controllers take five seconds to start, and lag behind a large cluster.
    'kube-api-qps': 100,
    'kube-api-burst': 200,
    ...(settings.allocateNodeCidrs ? ranges : {}),
    'terminated-pod-gc-threshold': settings.terminatedPodGcThreshold,
    'enable-garbage-collector': settings.garbageCollector,
    'enable-hostpath-provisioner': settings.hostpathProvisioner,
    'cloud-provider': controlPlane.cloudProvider?.name,
    controllers: isHeld(view.keys) ? '*,bootstrapsigner,tokencleaner' : undefined,
    ...files,
  };
  return component(view, settings, {
    name: 'kube-controller-manager',
    description: 'Kubernetes controller manager',
    flags,
    inputs: [...credentialsOf('controller-manager'), ...Object.values(files)],
    healthUrl: `${httpsUrl('127.0.0.1', PORTS.controllerManager)}/healthz`,
  });
}

function scheduler(view: HostView): Component {
  return component(view, view.cluster.controlPlane.scheduler, {
    name: 'kube-scheduler',
    description: 'Kubernetes scheduler',
    flags: controllerFlags(view, 'scheduler'),
    inputs: credentialsOf('scheduler'),
    healthUrl: `${httpsUrl('127.0.0.1', PORTS.scheduler)}/healthz`,
  });
}

/** Both modes stop the other kind first, whoever started it. */
export function controlPlane(view: HostView): Resource[] {
  if (!isControlPlane(view.host)) return [];
  return [apiServer(view), controllerManager(view), scheduler(view)].flatMap((each): Resource[] =>
    runsStaticPods(view)
      ? [{ kind: 'stopped-service', name: each.name }, ...asStaticPod(view, each)]
      : [...kubeadmPod(view, each.name), { kind: 'stopped-pod', name: each.name }, ...asService(view, each)],
  );
}
