// What clusters of Salt's day had and current ones lack, beyond the flags in schemas/cluster/flags.ts.

const words = (text: string): string[] => text.trim().split(/\s+/);

/** The feature gates up to Kubernetes 1.13 that have been removed, most of them because they are always on. */
export const RETIRED_GATES = words(`
  Accelerators AdvancedAuditing AffinityInAnnotations AllowExtTrafficLocalEndpoints APIListChunking AppArmor
  AttachVolumeLimit BalanceAttachedNodeVolumes BlockVolume CPUManager CRIContainerLogRotation CSIBlockVolume
  CSIDriverRegistry CSINodeInfo CSIPersistentVolume CustomPodDNS CustomResourceSubresources CustomResourceValidation
  DebugContainers DevicePlugins DryRun DynamicAuditing DynamicKubeletConfig DynamicProvisioningScheduling
  DynamicVolumeProvisioning EnableEquivalenceClassCache ExpandInUsePersistentVolumes ExpandPersistentVolumes
  ExperimentalCriticalPodAnnotation ExperimentalHostUserNamespaceDefaulting GCERegionalPersistentDisk HugePages
  HyperVContainer Initializers KubeletConfigFile KubeletPluginsWatcher LocalStorageCapacityIsolation MountContainers
  MountPropagation NodeLease PersistentLocalVolumes PodPriority PodReadinessGates PodShareProcessNamespace
  PVCProtection ReadOnlyAPIDataVolumes ResourceLimitsPriorityFunction ResourceQuotaScopeSelectors
  RotateKubeletClientCertificate RunAsGroup RuntimeClass ScheduleDaemonSetPods SCTPSupport ServiceNodeExclusion
  StorageObjectInUseProtection StreamingProxyRedirects SupportIPVSProxyMode SupportPodPidsLimit Sysctls
  TaintBasedEvictions TaintNodesByCondition TokenRequest TokenRequestProjection TTLAfterFinished VolumeScheduling
  VolumeSnapshotDataSource VolumeSubpath VolumeSubpathEnvExpansion
`);

/** Admission plugins, each with what does its work now. */
export const RETIRED_PLUGINS = new Map([
  ['SecurityContextDeny', 'PodSecurity'],
  ['PodSecurityPolicy', 'PodSecurity'],
  ['DenyEscalatingExec', 'RBAC on pods/exec'],
  ['DenyExecOnPrivileged', 'RBAC on pods/exec'],
  ['Initializers', 'a mutating webhook'],
  ['PodPreset', 'a mutating webhook'],
  ['GenericAdmissionWebhook', 'ValidatingAdmissionWebhook'],
  ['InitialResources', 'a LimitRange'],
  ['PersistentVolumeLabel', 'a CSI driver'],
  ['PVCProtection', 'StorageObjectInUseProtection'],
]);

/** The flags of a daemon that would point the new cluster at the old one's files, addresses or data. */
export const OWNED_FLAGS = words(`
  kubeconfig master authentication-kubeconfig authorization-kubeconfig bootstrap-kubeconfig cert-dir tls-cert-file
  tls-private-key-file client-ca-file root-ca-file token-auth-file requestheader-client-ca-file
  requestheader-allowed-names proxy-client-cert-file proxy-client-key-file kubelet-client-certificate
  kubelet-client-key kubelet-certificate-authority service-account-key-file service-account-private-key-file
  service-account-signing-key-file cluster-signing-cert-file cluster-signing-key-file encryption-provider-config
  advertise-address apiserver-count storage-backend etcd-servers etcd-cafile etcd-certfile etcd-keyfile
  hostname-override node-ip address bind-address secure-port pod-manifest-path pod-infra-container-image cluster-dns
  cluster-domain cgroup-driver container-runtime-endpoint image-service-endpoint cloud-config
`);
