import type { Explanation } from './causes.js';

/** One unhealthy thing. It has a `cause` only where something that was read shows one. */
export interface Finding extends Partial<Explanation> {
  kind: 'host' | 'disk' | 'clock' | 'certificate' | 'daemon' | 'etcd' | 'api' | 'node' | 'add-on';
  host?: string | undefined;
  subject: string;
  /** Goes on from `subject`. */
  problem: string;
  /** What shows the cause or, if none is known, the last that was said. */
  lines: string[];
}
