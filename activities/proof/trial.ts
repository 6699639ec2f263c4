// One making of the proof: how long each doubt is waited out, and what is found.
import { setTimeout as sleep } from 'node:timers/promises';
import { linesOfFindings } from '../../policy/wording.js';
import { SlipwayError } from '../../schemas/failure.js';
import {
  covers,
  type Finding,
  type Part,
  type Proof,
  type ProofRequest,
  type Symptom,
} from '../../schemas/protocol/proof.js';
import type { Scope, Target } from '../../schemas/protocol/scope.js';
import type { Context } from '../context.js';
import { toMessage } from '../problems.js';
import { read, type Output } from '../remote/script.js';
import type { RunOptions } from '../ssh/remote.js';

/**
 * A `refusal` is an answer that is not likely to change. What is `pending` takes time even where all is well. What is
 * `amiss` may still be recovering from a restart, and what is `away` may be rebooting or pulling an image.
 */
type Nature = 'refusal' | 'pending' | 'amiss' | 'away';

/** Something that has not been shown to work yet. */
export interface Doubt extends Finding {
  nature: Nature;
  withheld?: string | undefined;
  deadWebhook?: boolean;
}

/** A doubt, before it is said what it is about. */
export type Ailment = Omit<Doubt, keyof Symptom>;

const PROOF_SECONDS = 60;
/**
 * After a few restarts of the API server, a controller, kube-proxy or a kubelet waits up to a minute before it watches
 * again, and as long again if it then has to list.
 */
const PENDING_SECONDS = 150;
const REFUSAL_SECONDS = 15;
/** Nothing has just restarted, so what is amiss is no reason to wait. A watcher may still be in one of its pauses. */
const AT_REST_SECONDS = { pending: 65, other: 2 };
/** At the end, what was broken before may only now be coming back. */
const RECOVERY_SECONDS = 15;
/** Patience is judged between looks, so no look may last for ever. */
const READ_MS = 60_000;
const QUIET_MS = 8000;
const MOST_FINDINGS = 20;

const keyOf = ({ part, host, subject }: Symptom): string => [part, host, subject].join();

export class Trial {
  readonly proof: Proof = { failures: [], excused: [], unchecked: [] };
  readonly context: Context;
  readonly #noted = new Set<string>();
  readonly #over = new AbortController();

  constructor(
    private readonly outer: Context,
    readonly scope: Scope,
    readonly request: ProofRequest,
  ) {
    this.context = { ...outer, signal: AbortSignal.any([this.#over.signal, ...(outer.signal ? [outer.signal] : [])]) };
  }

  /** Nothing has been changed, so all that is wrong is wanted, and not just the first thing. */
  get isAtRest(): boolean {
    return ['before', 'status', 'glance'].includes(this.request.moment);
  }

  get isBetweenTurns(): boolean {
    return this.request.moment === 'turn' || this.request.moment === 'drained';
  }

  wants(part: Part): boolean {
    return this.request.parts.includes(part);
  }

  isExcused(symptom: Symptom): boolean {
    return this.request.excused.some((excuse) => covers(excuse, symptom));
  }

  async read(host: Target, program: string, options?: RunOptions): Promise<Output> {
    const remote = await this.context.tools.connect(this.scope.settings, host);
    return read(this.context, remote, program, { timeoutMs: READ_MS, ...options });
  }

  /** Notes what does not apply to this cluster, or at this moment. */
  skip(finding: Finding): void {
    if (!this.proof.unchecked.some((each) => keyOf(each) === keyOf(finding))) this.proof.unchecked.push(finding);
  }

  /** Notes what cannot be looked at, because of something that has been found already. */
  hide(parts: Part[], message: string, host?: string): void {
    for (const part of parts.filter((each) => this.wants(each)))
      this.proof.unchecked.push({ part, host, message, hidden: true });
  }

  /** Looks until no doubt is left or patience runs out, and gives the doubts that remain. */
  async settle(look: (round: number) => Promise<Doubt[]>): Promise<Doubt[]> {
    const since = new Map<string, number>();
    const began = Date.now();
    for (let round = 0, fewest = Infinity; ; round++) {
      const doubts = (await look(round)).filter((doubt) => this.#applies(doubt));
      // Many nodes, or a busy machine, take longer. That is no failure while doubts keep falling away.
      if (doubts.length < fewest) since.clear();
      fewest = Math.min(fewest, doubts.length);
      const overdue = doubts.filter((doubt) => {
        const key = `${keyOf(doubt)},${doubt.nature}`;
        if (!since.has(key)) since.set(key, Date.now());
        return Date.now() - (since.get(key) ?? 0) >= this.#patienceWith(doubt) * 1000;
      });
      const isDecided = !this.isAtRest && overdue.some((doubt) => !this.isExcused(doubt));
      if (isDecided || overdue.length === doubts.length) return this.conclude(isDecided ? overdue : doubts);
      const waited = Date.now() - began;
      const line = linesOfFindings(doubts)[0] ?? '';
      // Each is said once, since the parts wait side by side.
      if (waited > QUIET_MS && !this.#noted.has(line)) {
        this.#noted.add(line);
        this.context.note(`the proof is waiting: ${line}`);
      }
      await sleep(Math.min(1000, 100 + waited / 20), undefined, { signal: this.context.signal });
    }
  }

  /** Takes the doubts as findings. The first failure of a run's proof ends it. */
  conclude(doubts: Doubt[]): Doubt[] {
    for (const { nature, withheld, deadWebhook, ...finding } of doubts) {
      if (this.isExcused(finding)) this.proof.excused.push(finding);
      else if (this.isAtRest) this.proof.failures.push(finding);
      else if (this.proof.failures.length < MOST_FINDINGS)
        this.proof.failures.push({ ...finding, message: toMessage(this.outer, { ...finding, withheld }) });
    }
    if (!this.isAtRest && this.proof.failures.length > 0) this.#over.abort();
    return doubts;
  }

  /** Does the parts side by side, until they end or one of them has decided the proof. */
  async together(...parts: (Promise<unknown> | false)[]): Promise<void> {
    const ended = await Promise.allSettled(
      parts.map((part) => part && part.catch((error: unknown) => this.#stop(error))),
    );
    this.outer.signal?.throwIfAborted();
    for (const each of ended) if (each.status === 'rejected') throw each.reason;
  }

  /** A webhook's pod may have been on the drained node, and have nowhere to go until that is back in service. */
  #applies(doubt: Doubt): boolean {
    return !(doubt.deadWebhook && this.request.moment === 'drained');
  }

  #stop(error: unknown): void {
    if (this.#over.signal.aborted) return;
    this.#over.abort();
    throw error;
  }

  /** The run has changed its host, or it may only have been hidden behind something else. */
  #mayBeMended(doubt: Doubt): boolean {
    const { hosts, changed = 0, excused } = this.request;
    return (
      hosts.slice(0, changed).some(({ name }) => name === doubt.host) ||
      excused.some((excuse) => covers(excuse, doubt) && !excuse.host && !excuse.subject)
    );
  }

  #patienceWith(doubt: Doubt): number {
    const usual = doubt.nature === 'pending' && !this.isExcused(doubt) ? PENDING_SECONDS : PROOF_SECONDS;
    const { proofTimeoutSeconds = usual, readyTimeoutSeconds } = this.scope.settings.run;
    const atRest = Math.min(proofTimeoutSeconds, AT_REST_SECONDS[doubt.nature === 'pending' ? 'pending' : 'other']);
    if (this.request.moment === 'glance') return 0;
    if (this.isAtRest) return atRest;
    if (this.isExcused(doubt) && this.isBetweenTurns) return 0;
    if (this.isExcused(doubt) && !this.#mayBeMended(doubt)) return Math.min(proofTimeoutSeconds, RECOVERY_SECONDS);
    if (doubt.nature === 'away' && !this.isExcused(doubt)) return Math.max(proofTimeoutSeconds, readyTimeoutSeconds);
    return doubt.nature === 'refusal' ? Math.min(proofTimeoutSeconds, REFUSAL_SECONDS) : proofTimeoutSeconds;
  }
}

/** The doubts that a look gives, or one for its not being answered. */
export function orSilence(symptom: Symptom, look: Promise<Doubt[]>): Promise<Doubt[]> {
  return look.catch((error: unknown) => {
    if (!(error instanceof SlipwayError) || error.name === 'PinError') throw error;
    return [{ ...symptom, nature: 'away', message: error.message, withheld: error.withheld }];
  });
}
