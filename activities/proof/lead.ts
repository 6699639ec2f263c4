// Of several controller managers or schedulers only the leader acts. A changed one that stands by would go unproved.
import { setTimeout as sleep } from 'node:timers/promises';
import { SlipwayError } from '../../schemas/failure.js';
import type { InputOf } from '../../schemas/protocol/activities.js';
import type { Settings, Target } from '../../schemas/protocol/scope.js';
import type { Context } from '../context.js';
import { ask, get, mergePatch, type Request } from '../kube/api.js';
import { read, script, type Output } from '../remote/script.js';
import { tokenOf } from '../store/record.js';

const STAND_ASIDE = script('stand-aside');
/** A candidate asks for the lease every two to five seconds. */
const ELECTION_SECONDS = 20;

export const ELECTED = ['kube-controller-manager', 'kube-scheduler'] as const;
type Elected = (typeof ELECTED)[number];

export const leasePath = (name: Elected): string =>
  `/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/${name}`;

/** Whether a daemon's flags may give it another lease than its usual one, or none. */
export function mayMoveLease({ controlPlane: { scheduler, controllerManager } }: Settings, name: Elected): boolean {
  const flags = Object.keys((name === 'kube-scheduler' ? scheduler : controllerManager).extraArgs);
  return flags.some((flag) => /^(config|leader-elect(-resource-name(space)?)?)$/.test(flag));
}

/** Who holds each lease. It is empty while the lease is free. */
type Holders = Map<Elected, string>;

const freeing = (name: Elected): Request => mergePatch(leasePath(name), { spec: { holderIdentity: '' } });

class Election {
  constructor(
    private readonly context: Context,
    private readonly request: InputOf<'takeLead'>,
  ) {}

  /** No cancellation stops it, since that could leave a controller frozen. */
  async tell(host: Target, ...args: string[]): Promise<Output> {
    const { context, request } = this;
    const remote = await context.tools.connect(request.scope.settings, host);
    return read({ ...context, signal: undefined }, remote, STAND_ASIDE, { args: [tokenOf(context, request), ...args] });
  }

  async leases(names: Elected[], freed: Elected[] = []): Promise<Holders> {
    const remote = await this.context.tools.connect(this.request.scope.settings, this.request.leader);
    const responses = await ask(this.context, remote, [
      ...freed.map(freeing),
      ...names.map((name) => get(leasePath(name))),
    ]);
    return new Map(
      names.map((name, index) => {
        const { spec } = responses[freed.length + index]?.body as { spec?: Record<string, string | undefined> };
        return [name, spec?.holderIdentity?.toLowerCase() ?? ''];
      }),
    );
  }

  /** Frees the leases while the others' candidates are frozen, so that only the leader's can take them. */
  async depose(names: Elected[], others: Target[]): Promise<void> {
    const held = await Promise.allSettled(
      others.map((host) => this.tell(host, 'hold', String(ELECTION_SECONDS + 10), ...names)),
    );
    let [before, now] = [new Map<Elected, string>(), new Map<Elected, string>()];
    try {
      for (const each of held) if (each.status === 'rejected') throw each.reason;
      before = await this.leases(names);
      now = await this.leases(names, names);
      const vacant = (): Elected[] => names.filter((name) => !now.get(name));
      for (const deadline = Date.now() + ELECTION_SECONDS * 1000; vacant().length > 0 && Date.now() < deadline;) {
        await sleep(200, undefined, { signal: this.context.signal });
        now = await this.leases(names);
      }
      // One that competes for another lease, or for none, has not failed by leaving this one.
      const { leader } = this.request;
      const own = vacant().length > 0 && (await this.tell(leader, 'describe', ...vacant()));
      const idle = own && vacant().find((name) => leads(own, name) === false);
      if (idle) throw new SlipwayError(`${idle} on ${leader.name} does not take the lead when it is free`);
    } finally {
      const letGo = async (host: Target, index: number): Promise<void> => {
        const outcome = held[index];
        const hasLost = (name: Elected): boolean =>
          outcome?.status === 'fulfilled' &&
          isOf(outcome.value, before.get(name)) &&
          !!now.get(name) &&
          now.get(name) !== before.get(name);
        if (names.some(hasLost)) await this.tell(host, 'end', ...names.filter(hasLost));
        await this.tell(host, 'release', ...names);
      };
      await Promise.allSettled(others.map(letGo));
    }
  }
}

const isOf = (host: Output, holder = ''): boolean => holder.startsWith(`${host.values('hostname')[0]}_`);

/** By its own word. Undefined where it holds no election, or has yet to begin one. */
function leads(host: Output, name: Elected): boolean | undefined {
  const states = host.records('leads').flatMap(([each, state]) => (each === name ? [state] : []));
  return states.length === 0 ? undefined : states.includes('1');
}

/**
 * Frees each lease that a process of this host held before its restart, which would stop all controllers until it ran
 * out. With `deposes`, the host's controllers also take over from any leader elsewhere.
 */
export async function takeLead(context: Context, request: InputOf<'takeLead'>): Promise<void> {
  const { scope, leader, daemons, deposes } = request;
  const names = ELECTED.filter((name) => daemons.includes(name));
  if (names.length === 0 || scope.settings.run.waive.includes('proof')) return;
  const election = new Election(context, request);
  const holders = await election.leases(names);
  const own = await election.tell(leader, 'describe', ...names);
  const others = deposes ? scope.controlPlanes.filter(({ name, hostKey }) => hostKey && name !== leader.name) : [];
  const wanted = names.filter((name) => !leads(own, name) && (others.length > 0 || isOf(own, holders.get(name))));
  if (wanted.length > 0) await (others.length > 0 ? election.depose(wanted, others) : election.leases([], wanted));
}
