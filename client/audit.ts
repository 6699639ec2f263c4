import { directly } from '../activities/direct.js';
import { auditCluster, type Audit } from '../activities/inspect/audit.js';
import type { ClusterSpec } from '../schemas/cluster/index.js';

export const readAudit = (spec: ClusterSpec): Promise<Audit> => directly((context) => auditCluster(context, spec));
