// The settings of the API server, the controller manager and the scheduler.
import { z } from 'zod';
import { portRange, subjectAltName } from './addresses.js';
import { choice, expecting, listOf, matching, port, section, toggle, whole } from './fields.js';
import { extraArgs, freeForm } from './passthrough.js';
import { reference } from './reference.js';

const PATH_FIX = 'Write the whole path, starting with /, in letters, digits and ". _ + @ -".';

/** A path on a host, so never relative to the cluster file. It goes into unit files, where most punctuation is syntax. */
const pathOnHost = matching(/^(\/(?!\.\.?(\/|$))[\w.+@-]+)+$/, 'a plain path', PATH_FIX, (value) =>
  value.replace(/(?<=.)\/$/, ''),
);

export const verbosity = whole(0, 10);

const CPU_FIX = 'Write cores or thousandths of one, as in 2, 0.5 or 250m.';
const cpu = matching(/^(?=.*[1-9])(\d{1,6}m|\d{1,3}(\.\d{1,3})?)$/, 'an amount of CPU', CPU_FIX);

const livenessProbe = section({
  initialDelaySeconds: whole(0, 3600).default(0).describe('How long after a start the first check comes.'),
  periodSeconds: whole(1, 3600).default(10).describe('The time between checks.'),
  timeoutSeconds: whole(1, 3600).default(15).describe('How long one check may take.'),
  failureThreshold: whole(1, 100).default(8).describe('How many checks in a row must fail before a restart.'),
});

const extraFile = section({
  path: pathOnHost.describe('Where the file goes, on each control-plane host and in the static pod.'),
  content: z
    .union([z.string(), reference], {
      error: expecting('text or a reference', 'Write the text, or { env: NAME } or { file: PATH }.'),
    })
    .describe("The file's text. One given by reference is readable by root alone."),
});

const extraVolume = section({
  hostPath: pathOnHost.describe('The directory or file on the host.'),
  mountPath: pathOnHost.optional().describe('Where the component sees it; by default at the same path.'),
  type: choice(['directory', 'file']).default('directory').describe('A missing directory is made; a file must exist.'),
  readOnly: toggle.default(true).describe('Whether the component is kept from writing there.'),
});

const shared = {
  verbosity: verbosity.optional().describe("The log level, in place of the control plane's."),
  cpuRequest: cpu
    .optional()
    .describe("A static pod's request; 200m if unset. A service gets CPUWeight in proportion, with 200m as 100."),
  livenessProbe: livenessProbe
    .optional()
    .describe('When it is restarted for not answering. A static pod always has a probe; a service only with this.'),
  extraFiles: listOf(extraFile)
    .default([])
    .describe('Files to write for it; a change to one restarts it, and one dropped is removed.'),
  extraVolumes: listOf(extraVolume)
    .default([])
    .describe("The host's directories and files to mount for it; a service gets bind mounts."),
  extraArgs,
};

const audit = section({
  enabled: toggle.default(true).describe('Whether the log is kept.'),
  rules: listOf(freeForm)
    .default([])
    .describe("The audit Policy's rules; with none, the metadata of all but health checks and heartbeats is kept."),
  policy: reference.optional().describe('A whole audit Policy, in place of rules.'),
  path: pathOnHost.default('/var/log/kubernetes/audit.log').describe('The log file, in a directory of its own.'),
  maxSizeMiB: whole(1, 100_000).default(100).describe('The size at which the log is rotated.'),
  keep: whole(1, 10_000).default(10).describe('How many rotated logs are kept.'),
  maxAgeDays: whole(1, 36_500).default(30).describe('How long a rotated log is kept.'),
});

const admissionPlugins = listOf(
  matching(/^[A-Z][A-Za-z0-9]*$/, 'the name of an admission plugin', 'Write one name, such as AlwaysPullImages.'),
).default([]);

const BIND_FIX = "Write 0.0.0.0 or '::' for every address, or node for each host's own node address.";

export const apiServer = section({
  bindAddress: matching(/^(0\.0\.0\.0|::|node)$/, 'an address that every control plane has', BIND_FIX)
    .optional()
    .describe("0.0.0.0 or '::' for every address, as if unset; or node for each host's node address alone."),
  port: port.default(6443).describe('The port that each API server listens on.'),
  extraSANs: listOf(subjectAltName).default([]).describe('More names and addresses for the serving certificate.'),
  nodePortRange: portRange.default('30000-32767').describe('The ports that NodePort Services may take.'),
  allowPrivileged: toggle.default(true).describe('Whether pods may have privileged containers.'),
  admissionPlugins: section({
    enable: admissionPlugins.describe("Plugins to run beside NodeRestriction and Kubernetes' defaults."),
    disable: admissionPlugins.describe('Plugins to turn off.'),
  })
    .prefault({})
    .describe('Changes to the set of admission plugins.'),
  audit: audit.prefault({}).describe('The audit log.'),
  extendTokens: toggle
    .optional()
    .describe("Whether a pod's token is taken for a year, for programs that never read it again; false if unset."),
  ...shared,
});

export const controllerManager = section({
  clusterName: matching(/^\S+$/, 'a name', 'Write it with no spaces.')
    .optional()
    .describe("The prefix of what the controllers create outside the cluster; by default the cluster's name."),
  allocateNodeCidrs: toggle
    .default(false)
    .describe('Whether it gives a pod range to Nodes that have none. Slipway gives one to each of its own.'),
  terminatedPodGcThreshold: whole(0, 1_000_000_000)
    .optional()
    .describe('How many finished pods may exist before the oldest are deleted: 12500 if unset, and all with 0.'),
  garbageCollector: toggle.optional().describe('Whether objects are deleted along with their owners; true if unset.'),
  hostpathProvisioner: toggle
    .optional()
    .describe('Whether hostPath volumes are provisioned, for one-node trials; false if unset.'),
  ...shared,
});

export const scheduler = section(shared);

export type LivenessProbe = z.infer<typeof livenessProbe>;
export type ExtraVolume = z.infer<typeof extraVolume>;

export const DEFAULT_PROBE: LivenessProbe = livenessProbe.parse({});

/** Each component's field under `controlPlane`, and its program. */
export const COMPONENT_FIELDS = [
  ['apiServer', 'kube-apiserver'],
  ['controllerManager', 'kube-controller-manager'],
  ['scheduler', 'kube-scheduler'],
] as const;
