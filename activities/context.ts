import type { Machine } from '../schemas/cluster/index.js';
import type { Reference } from '../schemas/cluster/reference.js';
import type { Settings } from '../schemas/protocol/scope.js';
import type { Withheld } from '../schemas/stored/host.js';
import { Artifacts } from './artifacts/index.js';
import { Redactor } from './secrets/redactor.js';
import { checkAllowed, readReference, type AllowList } from './secrets/references.js';
import { resolveSsh } from './secrets/resolve.js';
import { SshPool, type Remote } from './ssh/index.js';

const MEMO_MS = 60_000;

/** What a process shares between its activities. Nothing in it needs to outlive the process. */
export class Tools {
  readonly redactor = new Redactor();
  private readonly pool = new SshPool({ requireAllowed: (path) => this.allowed(path) });
  private readonly memos = new Map<string, Promise<unknown>>();

  constructor(private readonly allow: AllowList) {}

  readonly read = (reference: Reference): Promise<string> => readReference(reference, this.allow, this.redactor);

  /** For a value that is only digested, and so need not be hidden from what the activity gives back. */
  readonly peek = (reference: Reference): Promise<string> => readReference(reference, this.allow, new Redactor());

  readonly allowed = (path: string): Promise<void> => checkAllowed(path, this.allow);

  async connect(settings: Settings, host: Machine & { hostKey?: string | undefined }): Promise<Remote> {
    const ssh = await resolveSsh({ ...settings.ssh, ...host.ssh }, this.read);
    return this.pool.connect({ name: host.name, address: host.address, settings: ssh, pinnedKey: host.hostKey });
  }

  artifacts({ kubernetes }: Pick<Settings, 'kubernetes'>): Artifacts {
    return new Artifacts({ directory: kubernetes.artifacts?.directory });
  }

  /** Shares one result between the activities that ask for it within a minute. A failure is not kept. */
  memo<T>(key: string, make: () => Promise<T>): Promise<T> {
    const known = this.memos.get(key);
    if (known) return known as Promise<T>;
    const made = make();
    this.memos.set(key, made);
    made.then(
      () => setTimeout(() => this.memos.delete(key), MEMO_MS).unref(),
      () => this.memos.delete(key),
    );
    return made;
  }

  close(): Promise<void> {
    return this.pool.close();
  }
}

/** One attempt at one piece of work: an activity's, or that of a command that goes straight to the hosts. */
export interface Context {
  tools: Tools;
  runId: string;
  attempt: number;
  signal?: AbortSignal;
  /** Tells whoever watches what the work is waiting for. */
  note(text: string): void;
  /** Gathers the foreign text that the work's messages leave out. */
  withheld?: Withheld[];
  /** Whether this Temporal server knows that run to have ended. */
  hasEnded(workflowId: string, runId: string): Promise<boolean>;
  /** Whether it has a run of that ID open. Undefined if it knows none. */
  isOpen?(workflowId: string): Promise<boolean | undefined>;
}
