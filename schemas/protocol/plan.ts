import type { Problem } from './scope.js';

/** A change as people see it. */
export interface PlannedChange {
  /** Unset for what is done to the whole cluster. */
  host?: string | undefined;
  step: string;
  action: string;
  subject: string;
  why?: string | undefined;
  diff?: string | undefined;
  details?: string[] | undefined;
  disruptive: boolean;
  /** No rollback takes it back. */
  irreversible: boolean;
  /** It waits at a gate. */
  needsApproval: boolean;
  /** It deletes an object or a host, or makes Kubernetes delete one. */
  deletes: boolean;
  /** The hosts whose pods it evicts. */
  drains?: string[] | undefined;
}

export interface Plan {
  /** What `expect` takes. The same file and the same changes give the same digest on any machine. */
  digest: string;
  /** In the order in which the run makes them. */
  changes: PlannedChange[];
  /** Each write of the run, in order. The hosts of one go side by side. */
  turns: { step: string; hosts?: string[] | undefined }[];
  problems: Problem[];
  warnings: string[];
  /** Of a drift check: the fields in which the file differs from the record. */
  fileDiffers?: string[] | undefined;
  /** Why it cannot be said that a rollback would take all of it back, apart from any one change. */
  caveat?: string | undefined;
}
