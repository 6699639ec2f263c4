// The keys of KubeletConfiguration v1beta1 and KubeProxyConfiguration v1alpha1, as the programs of each release have them.
// A dot goes into a mapping, or into each item of a list. What lies under a whole name, such as evictionHard, is open.

const SHARED = `
  apiVersion kind logging.format logging.flushFrequency logging.verbosity logging.vmodule.filePattern
  logging.vmodule.verbosity logging.options.text.splitStream logging.options.text.infoBufferSize
  logging.options.json.splitStream logging.options.json.infoBufferSize`;

const KUBELET = `
  address allowedUnsafeSysctls authentication.anonymous.enabled authentication.webhook.cacheTTL
  authentication.webhook.enabled authentication.x509.clientCAFile authorization.mode
  authorization.webhook.cacheAuthorizedTTL authorization.webhook.cacheUnauthorizedTTL cgroupDriver cgroupRoot
  cgroupsPerQOS clusterDNS clusterDomain configMapAndSecretChangeDetectionStrategy containerLogMaxFiles
  containerLogMaxSize containerLogMaxWorkers containerLogMonitorInterval containerRuntimeEndpoint contentType
  cpuCFSQuota cpuCFSQuotaPeriod cpuManagerPolicy cpuManagerPolicyOptions cpuManagerReconcilePeriod
  enableContentionProfiling enableControllerAttachDetach enableDebugFlagsHandler enableDebuggingHandlers
  enableProfilingHandler enableServer enableSystemLogHandler enableSystemLogQuery enforceNodeAllocatable eventBurst
  eventRecordQPS evictionHard evictionMaxPodGracePeriod evictionMinimumReclaim evictionPressureTransitionPeriod
  evictionSoft evictionSoftGracePeriod failCgroupV1 failSwapOn featureGates fileCheckFrequency hairpinMode
  healthzBindAddress healthzPort httpCheckFrequency imageGCHighThresholdPercent imageGCLowThresholdPercent
  imageMaximumGCAge imageMinimumGCAge imageServiceEndpoint iptablesDropBit iptablesMasqueradeBit
  kernelMemcgNotification kubeAPIBurst kubeAPIQPS kubeReserved kubeReservedCgroup kubeletCgroups
  localStorageCapacityIsolation makeIPTablesUtilChains maxOpenFiles maxParallelImagePulls maxPods memoryManagerPolicy
  memorySwap.swapBehavior memoryThrottlingFactor nodeLeaseDurationSeconds nodeStatusMaxImages
  nodeStatusReportFrequency nodeStatusUpdateFrequency oomScoreAdj podCIDR podLogsDir podPidsLimit podsPerCore port
  protectKernelDefaults providerID qosReserved readOnlyPort registerNode registerWithTaints.effect
  registerWithTaints.key registerWithTaints.timeAdded registerWithTaints.value registryBurst registryPullQPS
  reservedMemory.limits reservedMemory.numaNode reservedSystemCPUs resolvConf rotateCertificates runOnce
  runtimeRequestTimeout seccompDefault serializeImagePulls serverTLSBootstrap showHiddenMetricsForVersion
  shutdownGracePeriod shutdownGracePeriodByPodPriority.priority
  shutdownGracePeriodByPodPriority.shutdownGracePeriodSeconds shutdownGracePeriodCriticalPods staticPodPath
  staticPodURL staticPodURLHeader streamingConnectionIdleTimeout syncFrequency systemCgroups systemReserved
  systemReservedCgroup tlsCertFile tlsCipherSuites tlsMinVersion tlsPrivateKeyFile topologyManagerPolicy
  topologyManagerPolicyOptions topologyManagerScope tracing.endpoint tracing.samplingRatePerMillion volumePluginDir
  volumeStatsAggPeriod`;

const KUBE_PROXY = `
  bindAddress bindAddressHardFail clientConnection.acceptContentTypes clientConnection.burst
  clientConnection.contentType clientConnection.kubeconfig clientConnection.qps clusterCIDR configSyncPeriod
  conntrack.maxPerCore conntrack.min conntrack.tcpBeLiberal conntrack.tcpCloseWaitTimeout
  conntrack.tcpEstablishedTimeout conntrack.udpStreamTimeout conntrack.udpTimeout detectLocal.bridgeInterface
  detectLocal.interfaceNamePrefix detectLocalMode enableProfiling featureGates healthzBindAddress hostnameOverride
  iptables.localhostNodePorts iptables.masqueradeAll iptables.masqueradeBit iptables.minSyncPeriod iptables.syncPeriod
  ipvs.excludeCIDRs ipvs.minSyncPeriod ipvs.scheduler ipvs.strictARP ipvs.syncPeriod ipvs.tcpFinTimeout
  ipvs.tcpTimeout ipvs.udpTimeout metricsBindAddress mode nftables.masqueradeAll nftables.masqueradeBit
  nftables.minSyncPeriod nftables.syncPeriod nodePortAddresses oomScoreAdj portRange showHiddenMetricsForVersion
  windowsRunAsService winkernel.enableDSR winkernel.forwardHealthCheckVip winkernel.networkName
  winkernel.rootHnsEndpointName winkernel.sourceVip`;

const since = (minor: number, keys: string): [string, number][] =>
  keys
    .trim()
    .split(/\s+/)
    .map((key) => [key, minor]);

/** Each key, with the first supported minor that has it. */
export const DAEMON_KEYS = {
  kubelet: new Map([
    ...since(31, SHARED + KUBELET),
    ...since(32, 'crashLoopBackOff.maxContainerRestartPeriod singleProcessOOMKill'),
    ...since(33, 'imagePullCredentialsVerificationPolicy preloadedImagesVerificationAllowlist'),
    ...since(33, 'mergeDefaultEvictionSettings userNamespaces.idsPerPod'),
    ...since(36, 'memoryReservationPolicy tlsCurvePreferences'),
    ...since(37, 'defaultPodSysctls'),
  ]),
  'kube-proxy': new Map(since(31, SHARED + KUBE_PROXY)),
};
