import { directly } from '../activities/direct.js';
import { listCertificates } from '../activities/inspect/certificates.js';
import { clusterStatus, type ClusterStatus, type HostStatus } from '../activities/inspect/status.js';
import type { ClusterSpec } from '../schemas/cluster/index.js';
import { SlipwayError } from '../schemas/failure.js';
import { hasTemporal, withRuns } from './connect.js';
import { withEnding } from './ending.js';
import type { RunStatus } from './index.js';

export { byExpiry } from '../activities/inspect/certificates.js';
export type { ClusterStatus, HostStatus } from '../activities/inspect/status.js';

/** The hosts' own state is worth showing even while Temporal is away. */
async function openRun(spec: ClusterSpec, warnings: string[]): Promise<RunStatus | undefined> {
  if (!hasTemporal()) return undefined;
  try {
    const latest = await withRuns(spec, 'none', ({ runs }) => runs.status());
    return latest?.open ? latest : undefined;
  } catch (error) {
    if (!(error instanceof SlipwayError)) throw error;
    warnings.push(`Whether a run is open is not known: ${error.message}`);
    return undefined;
  }
}

export async function readStatus(
  spec: ClusterSpec,
  proves = false,
): Promise<ClusterStatus & { run: RunStatus | undefined }> {
  const warnings: string[] = [];
  const [cluster, run] = await Promise.all([
    directly((context) => clusterStatus(context, spec, proves)),
    openRun(spec, warnings),
  ]);
  const lastRun = cluster.lastRun && (await withEnding(spec, cluster.lastRun, cluster.unfinished));
  return { ...cluster, lastRun, warnings: [...warnings, ...cluster.warnings], run };
}

export const readCertificates = (spec: ClusterSpec): ReturnType<typeof listCertificates> =>
  directly((context) => listCertificates(context, spec));

/** In a cluster that is not built, a host with nothing unhealthy may have no services at all. */
export function describeServices({ unhealthy, error }: HostStatus, built: boolean): string {
  return error?.split('\n')[0] ?? (unhealthy.length > 0 ? `not healthy: ${unhealthy.join(', ')}` : built ? 'ok' : '-');
}
