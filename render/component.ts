// A control-plane component with the settings that all three share, and its two forms: a unit and a static pod.
import type { Container, Pod } from 'kubernetes-types/core/v1.js';
import { DEFAULT_PROBE, type ExtraVolume, type LivenessProbe } from '../schemas/cluster/components.js';
import { kubernetesBinary } from './binaries.js';
import { toYaml } from './documents.js';
import { literal, toArguments, type Flags } from './flags.js';
import { logPath } from './paths.js';
import { PRIVATE_MODE, type Program, type Resource } from './resource.js';
import { daemonUnit, healthCheck, type Daemon } from './unit.js';
import { writesLogFiles, type Cluster, type HostView } from './view.js';

type SharedSettings = Cluster['controlPlane']['scheduler'];
type Mount = Required<ExtraVolume>;

export interface Component extends Daemon, Pick<SharedSettings, 'cpuRequest' | 'livenessProbe'> {
  volumes: Mount[];
  /** The directories that it writes to, beside its volumes. */
  writes: string[];
}

const DEFAULT_MILLICORES = 200;
/** A first start may take four minutes before it counts as a failure. */
const STARTUP = { periodSeconds: 2, timeoutSeconds: 15, failureThreshold: 120 };

export function component(
  { cluster }: HostView,
  settings: SharedSettings,
  { flags, writes = [], ...daemon }: Omit<Daemon, 'args'> & { flags: Flags; writes?: string[] },
): Component {
  const { verbosity = cluster.controlPlane.verbosity, cpuRequest, livenessProbe } = settings;
  return {
    ...daemon,
    args: toArguments(flags, { profiling: false, v: verbosity }, settings.extraArgs),
    inputs: [...new Set([...daemon.inputs, ...settings.extraFiles.map(({ path }) => path)])],
    volumes: settings.extraVolumes.map((volume) => ({ ...volume, mountPath: volume.mountPath ?? volume.hostPath })),
    writes,
    cpuRequest,
    livenessProbe,
  };
}

/** An API server is unready while it starts or drains, which is no reason to kill it. */
const livenessUrl = ({ healthUrl }: Component): URL => new URL(healthUrl.replace(/readyz$/, 'livez'));

function directories({ volumes, writes }: Component): Resource[] {
  const mounted = volumes.filter(({ type }) => type === 'directory').map(({ hostPath }) => hostPath);
  return [...new Set([...writes, ...mounted])].map((path) => ({
    kind: 'directory',
    path,
    mode: 0o755,
    ifAbsent: true,
  }));
}

/** The default request is an ordinary service's weight, 100, and others are in proportion. */
function cpuWeight(request: string): number {
  const millicores = request.endsWith('m') ? parseInt(request) : Number(request) * 1000;
  return Math.min(10_000, Math.ceil((100 * millicores) / DEFAULT_MILLICORES));
}

/** The loop stays in the service's control group, so it starts and ends with the service. */
function watchdog(url: URL, probe: LivenessProbe): string {
  const check = ({ periodSeconds, timeoutSeconds, failureThreshold }: typeof STARTUP): string =>
    `curl -qgsfk -o /dev/null --noproxy "*" --max-time ${timeoutSeconds} --retry-connrefused` +
    ` --retry ${failureThreshold - 1} --retry-delay ${periodSeconds} ${url.href}`;
  const loop = `while ${check(probe)}; do sleep ${probe.periodSeconds}; done`;
  const restart = 'echo "The liveness probe failed."; systemctl --no-block --job-mode=fail try-restart %n';
  return `ExecStartPost=/bin/sh -c '{ sleep ${probe.initialDelaySeconds}; ${check(STARTUP)} && ${loop}; ${restart}; } &'`;
}

export function asService(view: HostView, daemon: Component): Resource[] {
  const { name, cpuRequest, livenessProbe, volumes } = daemon;
  const service = [
    ...(cpuRequest ? [`CPUWeight=${cpuWeight(cpuRequest)}`] : []),
    ...(writesLogFiles(view) ? [`StandardOutput=append:${logPath(name)}`] : []),
    ...volumes.map((each) => `Bind${each.readOnly ? 'ReadOnly' : ''}Paths=${each.hostPath}:${each.mountPath}`),
    ...(livenessProbe ? [watchdog(livenessUrl(daemon), livenessProbe)] : []),
  ];
  const unit = [`After=${name === 'kube-apiserver' ? 'etcd' : 'kube-apiserver'}.service`];
  return [...directories(daemon), ...daemonUnit(daemon, kubernetesBinary(view, name), { unit, service })];
}

function mountsOf({ name, inputs, writes, volumes }: Component): (Mount & { name: string })[] {
  const inPlace = (path: string, type: Mount['type'], readOnly: boolean): Mount => ({
    hostPath: path,
    mountPath: path,
    type,
    readOnly,
  });
  const all = [
    ...inputs.map((path) => inPlace(path, 'file', true)),
    inPlace(logPath(name), 'file', false),
    ...writes.map((path) => inPlace(path, 'directory', false)),
    ...volumes,
  ];
  // A pod may mount only one thing at a path.
  const distinct = new Map(all.map((mount) => [mount.mountPath, mount]));
  return [...distinct.values()].map((mount, index) => ({ ...mount, name: `${mount.type}-${index}` }));
}

function probes(daemon: Component): Pick<Container, 'startupProbe' | 'livenessProbe'> {
  const { hostname, port, pathname } = livenessUrl(daemon);
  const httpGet = { scheme: 'HTTPS', host: hostname.replace(/[[\]]/g, ''), port: Number(port || 443), path: pathname };
  const { initialDelaySeconds, ...timing } = daemon.livenessProbe ?? DEFAULT_PROBE;
  return {
    startupProbe: { httpGet, ...STARTUP },
    livenessProbe: { httpGet, initialDelaySeconds: initialDelaySeconds || undefined, ...timing },
  };
}

function staticPod(daemon: Component, program: Program, digest: string): Pod {
  const { name } = daemon;
  const mounts = mountsOf(daemon);
  const container: Container = {
    name,
    image: program.image,
    // The images have no shell; /go-runner is their kube-log-runner.
    command: ['/go-runner', `--log-file=${logPath(name)}`, '--also-stdout=true', program.path],
    args: program.args.map(literal),
    // Lets the host say which manifest is running, with no API server to ask.
    env: [{ name: 'SLIPWAY_POD', value: `${name}:${digest}` }],
    resources: { requests: { cpu: daemon.cpuRequest ?? `${DEFAULT_MILLICORES}m` } },
    ...probes(daemon),
    volumeMounts: mounts.map(({ name: volume, mountPath, readOnly }) => ({ name: volume, mountPath, readOnly })),
  };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name,
      namespace: 'kube-system',
      labels: { tier: 'control-plane', component: name },
      annotations: { 'slipway/inputs': digest },
    },
    spec: {
      hostNetwork: true,
      priorityClassName: 'system-node-critical',
      priority: 2_000_001_000,
      containers: [container],
      volumes: mounts.map(({ name: volume, hostPath, type }) => ({
        name: volume,
        hostPath: { path: hostPath, type: type === 'file' ? 'File' : 'Directory' },
      })),
    },
  };
}

export function asStaticPod({ cluster: { kubernetes } }: HostView, daemon: Component): Resource[] {
  const { name, inputs, args } = daemon;
  const image = `${kubernetes.imageRegistry}/${name}:v${kubernetes.version}`;
  const program = { path: `/usr/local/bin/${name}`, args, image };
  const manifest = (digest: string): string => toYaml(staticPod(daemon, program, digest));
  return [
    ...directories(daemon),
    healthCheck(name, daemon.healthUrl),
    { kind: 'pod', name, inputs, mode: PRIVATE_MODE, manifest, program },
  ];
}
