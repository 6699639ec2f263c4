import { SlipwayError } from '../../schemas/failure.js';
import type { Problem } from '../../schemas/protocol/scope.js';
import type { Context } from '../context.js';
import type { Change } from '../remote/change.js';

/** A change as people see it. */
export interface PlannedChange extends Pick<Change, 'subject' | 'why' | 'diff' | 'details'> {
  action: string;
  /** Unset for what is done to the whole cluster. */
  host?: string | undefined;
  step: string;
  disruptive: boolean;
  /** No rollback takes it back. */
  irreversible: boolean;
  /** It waits at a gate. */
  needsApproval: boolean;
  /** It deletes an object or a host, or makes Kubernetes delete one. */
  deletes: boolean;
}

export interface Plan {
  changes: PlannedChange[];
  problems: Problem[];
  warnings: string[];
  /** Of a drift check: the fields in which the file differs from the record. */
  fileDiffers?: string[];
  /** Why it cannot be said that a rollback would take all of it back, apart from any one change. */
  caveat?: string | undefined;
}

export const UNSEEN = 'It is not known whether what the plan leaves out can be undone.';

export const planOf = (changes: PlannedChange[], warnings: string[] = []): Plan => ({
  changes,
  problems: [],
  warnings,
});

export function planned(context: Context, host: string | undefined, step: string, changes: Change[]): PlannedChange[] {
  return changes.map(({ action, subject, why, diff, details, gate, disruptive = false, loss = false, ...rest }) => {
    const safe = (text: string | undefined): string | undefined =>
      text ? context.tools.redactor.text(text) : undefined;
    const irreversible = loss || !!rest.irreversible || action === 'install' || action === 'load';
    const detail = { why: safe(why), diff: safe(diff), details };
    const needsApproval = loss || gate !== undefined;
    return {
      host,
      step,
      action,
      subject,
      ...detail,
      disruptive,
      irreversible,
      needsApproval,
      deletes: gate === 'deletion',
    };
  });
}

/** Something that is no resource, from a sentence that begins with its verb. */
export function deed(
  step: string,
  sentence: string,
  { host, loss = false, irreversible = loss }: { host?: string; loss?: boolean; irreversible?: boolean } = {},
): PlannedChange {
  const [action = '', ...rest] = sentence.split(' ');
  const deletes = loss && action === 'remove';
  return { host, step, action, subject: rest.join(' '), disruptive: true, irreversible, needsApproval: loss, deletes };
}

/** Gives undefined, and a warning, where a host or the API server does not answer. */
export async function unlessDown<T>(warnings: string[], what: string, work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (!(error instanceof SlipwayError && error.transient)) throw error;
    warnings.push(`The plan leaves out ${what}: ${error.message}`);
    return undefined;
  }
}
