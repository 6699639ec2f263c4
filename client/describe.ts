import { dirname, resolve } from 'node:path';
import { describeCluster } from '../activities/adoption/describe.js';
import { Unfit } from '../activities/adoption/survey.js';
import { directly } from '../activities/direct.js';
import type { ClusterFile } from '../config/index.js';
import { secretsDirectory, writeWithSecrets } from '../config/write-new.js';
import { writeClusterFile } from '../config/write.js';
import { describeFindings } from '../policy/outcome.js';
import { SlipwayError } from '../schemas/failure.js';

export interface Described {
  file: string;
  /** The files beside it, which only their owner can read. */
  secrets: string[];
  /** What the file does not hold, and what becomes of it. */
  notes: string[];
}

/** Writes the file that describes kubeadm's cluster on these hosts. It changes nothing on them. */
export async function describeKubeadm({ spec: given }: ClusterFile, out: string): Promise<Described> {
  const directory = dirname(resolve(out));
  const { spec, draft } = await directly((context) =>
    describeCluster(context, given, resolve(directory, secretsDirectory(out))).catch((error: unknown) => {
      throw error instanceof Unfit ? new SlipwayError(describeFindings(error.problems).join('\n')) : error;
    }),
  );
  const secrets = await writeWithSecrets(out, writeClusterFile(spec, directory).text, draft.files);
  return { file: resolve(out), secrets, notes: [...draft.notes] };
}
