import { assignMembers } from '../../render/addresses.js';
import { renderHost, type HostResources } from '../../render/host.js';
import { MANIFESTS, TOKENS } from '../../render/paths.js';
import type { Resource } from '../../render/resource.js';
import { ASSUMED_FACTS, isControlPlane, PLACEHOLDER_KEYS, type HostView } from '../../render/view.js';
import type { HostFacts } from '../../schemas/facts.js';
import { settingsOf, type Scope, type StepOptions, type Target } from '../../schemas/protocol/scope.js';
import { HOST_STEPS, type HostStep } from '../../schemas/steps.js';
import type { KeyBundle } from '../../schemas/stored/keys.js';
import type { Member } from '../../schemas/stored/record.js';
import { expandAddons } from '../addons/expand.js';
import type { Context } from '../context.js';
import { servingPair } from '../pki/serving.js';
import type { Change } from '../remote/change.js';
import { sha256 } from '../remote/commit.js';
import { KEEP_NETWORK } from '../remote/script.js';
import { masked, referencesIn, resolveCluster } from '../secrets/resolve.js';
import type { Remote } from '../ssh/index.js';
import { remembered } from '../store/state.js';
import { HostComparison, type ChangeOptions } from './compare.js';
import { tokenRows } from './compare-paths.js';
import { factsOf, QUESTIONS_FOR_FACTS } from './facts.js';
import { observe, questionsAbout, type Depth, type Focus, type Observation, type Question } from './observe.js';
import { findOrphans, questionsToGiveBack } from './originals.js';

export interface HostRequest extends Pick<StepOptions, 'part'> {
  scope: Scope;
  host: Target;
  /** In place of the record's, for a plan that shows hosts which have yet to join. */
  members?: Member[];
  /** The only steps whose changes will be asked for. */
  steps?: HostStep[];
}

export interface ComparedHost {
  remote: Remote;
  seen: Observation;
  view: HostView;
  keys: KeyBundle;
  comparison: HostComparison;
  /** A step's changes, less those that the run may not make. */
  changes(step: HostStep, options?: ChangeOptions): Promise<Change[]>;
}

/** Between them, these need nearly every path that any host does, so that one exec is enough. */
const LIKELY_FACTS: HostFacts[] = [
  ASSUMED_FACTS,
  { ...ASSUMED_FACTS, containerd: '1.7.0' },
  { ...ASSUMED_FACTS, family: 'redhat', firewalld: true, resolvers: { servers: [], file: undefined } },
];

async function viewOf(context: Context, { scope, host, ...request }: HostRequest): Promise<Omit<HostView, 'facts'>> {
  const { claim, controlPlanes } = scope;
  const settings = settingsOf(scope, host);
  const { record, keys = PLACEHOLDER_KEYS } = await remembered(context, scope);
  const cluster = await resolveCluster(settings, context.tools.read, claim && { pins: claim.pins, keys });
  const known = claim || record?.founded ? (record?.members ?? []) : [];
  const members =
    request.members ?? assignMembers(settings.network.podCidr, claim ? [] : [...controlPlanes, host], known);
  const expansions = isControlPlane(host) ? await expandAddons(context, settings, cluster) : undefined;
  return { cluster, host, members, keys, keeper: KEEP_NETWORK, expansions, serving: servingPair(cluster, keys) };
}

function permitted({ noServices, noDeletions }: Scope, seen: Observation, step: HostStep, changes: Change[]): Change[] {
  if ((noDeletions || noServices) && step === 'cleanup') return [];
  if (!noServices) return changes;
  // A kubelet that runs would act on a manifest at once.
  const starts = ({ subject }: Change): boolean => subject.startsWith(`${MANIFESTS}/`) && seen.unit('kubelet').active;
  const writes = ({ action, undo }: Change): boolean =>
    action === 'install' || (action !== 'remove' && undo[0]?.kind === 'path');
  return changes.filter((change) => writes(change) && !starts(change));
}

function partOf(resources: HostResources, part: HostRequest['part']): HostResources {
  const [binaries = [], daemons = []] = [resources.get('binaries'), resources.get('control-plane')];
  if (part === 'staging')
    resources.set(
      'binaries',
      binaries.filter(({ kind }) => kind !== 'link'),
    );
  if (part === 'api-server') {
    resources.set(
      'control-plane',
      daemons.slice(0, daemons.findIndex(({ kind }) => kind === 'service' || kind === 'pod') + 1),
    );
  }
  return resources;
}

const questionsFor = (resources: HostResources): Question[] => [...resources.values()].flat().flatMap(questionsAbout);

function focusOn(resources: Resource[]): Focus {
  return {
    health: resources.flatMap((each) => (each.kind === 'service' || each.kind === 'pod' ? [each.name] : [])),
    images: resources.some(({ kind }) => kind === 'images'),
  };
}

/** What to ask a host before its facts are known, and the resources of each step that are slow to ask about. */
function likelyNeeds(view: Omit<HostView, 'facts'>): { questions: Set<Question>; slow: HostResources } {
  const likely = LIKELY_FACTS.map((facts) => renderHost({ ...view, facts }));
  const isSlow = ({ kind }: Resource): boolean => ['service', 'pod', 'images'].includes(kind);
  const slowOf = (step: HostStep): Resource[] => likely.flatMap((each) => each.get(step) ?? []).filter(isSlow);
  return {
    questions: new Set([...QUESTIONS_FOR_FACTS, ...likely.flatMap(questionsFor)]),
    slow: new Map(HOST_STEPS.map((step) => [step, slowOf(step)])),
  };
}

/** Sets what a host has beside what it should have. */
export async function compareHost(context: Context, request: HostRequest, depth: Depth): Promise<ComparedHost> {
  const { settings } = request.scope;
  const own = settingsOf(request.scope, request.host);
  const [remote, view] = await Promise.all([context.tools.connect(settings, request.host), viewOf(context, request)]);
  const likely = await context.tools.memo(`likely ${sha256(JSON.stringify([own, request.host]))}`, () =>
    Promise.resolve(likelyNeeds(view)),
  );
  const focus = request.steps && focusOn(request.steps.flatMap((step) => likely.slow.get(step) ?? []));
  const twin = referencesIn(own).length > 0 ? masked(own) : undefined;
  let asked = likely.questions;
  let orphans: string[] | undefined = request.steps?.includes('cleanup') === false ? [] : undefined;
  for (;;) {
    const seen = await observe(context, remote, [...asked], depth, focus);
    const facts = factsOf(seen);
    const resources = partOf(renderHost({ ...view, facts }, twin), request.part);
    // A token that the file no longer has is still a secret.
    for (const [token = ''] of tokenRows(seen.output.text(TOKENS))) context.tools.redactor.add(token);

    orphans ??= await findOrphans(context, remote, seen);
    const { keys } = view;
    const artifacts = context.tools.artifacts(settings);
    const comparison = new HostComparison({
      resources,
      seen,
      facts,
      keys,
      artifacts,
      orphans,
      seconds: settings.run.readyTimeoutSeconds,
      renewBefore: request.scope.renewBefore,
    });
    const { paths, services } = comparison.unwanted();
    const needed: Question[] = [
      ...questionsFor(resources),
      ...[...paths, ...orphans].flatMap((path) => questionsToGiveBack(seen, path)),
      ...services.map((name): Question => `unit\t${name}`),
    ];
    const changes = async (step: HostStep, options?: ChangeOptions): Promise<Change[]> =>
      permitted(request.scope, seen, step, await comparison.changes(step, options));
    if (needed.every((question) => asked.has(question)))
      return { remote, seen, view: { ...view, facts }, keys, comparison, changes };
    asked = new Set([...asked, ...needed]);
  }
}
