// One rendering of a chart, for a cluster as the caller describes it.
import { devNull } from 'node:os';
import { isHook, mayRun } from '../../render/addons/hooks.js';
import type { KubeObject } from '../../render/object.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { Context } from '../context.js';
import type { ServedKind } from '../kube/api.js';
import { parsed } from './adopt.js';
import { assumedKind, kindId, kindsDefinedBy } from './apis.js';
import type { OpenChart } from './chart.js';
import type { Call, Generator, Made } from './generated.js';
import { helm } from './helm.js';
import { helmFault, TemplateError } from './helm-faults.js';
import { withHelmServer, type Answers, type Lookup } from './helm-server.js';
import { rewriteTemplate } from './rewrite.js';

/** All that a rendering depends on, beside the chart and its values. */
export interface RenderOptions extends Pick<Answers, 'lookUp'> {
  revision: number;
  isUpgrade: boolean;
  kinds: ServedKind[];
  generate: Generator;
}

export interface Rendering {
  /** Those of its `crds` directory, which `objects` has too. */
  crds: KubeObject[];
  objects: KubeObject[];
  hooks: KubeObject[];
  made: Made[];
  /** On another cluster it might have come out otherwise. */
  readsCluster: boolean;
}

/** A template failed that asks about the cluster, so it may not once the cluster has what it asks for. */
export class UnmetNeed extends SlipwayError {}

/** What Helm printed, and what it asked on the way. */
type HelmRun = [text: string, session: HelmSession];

type Question = Call | { made: string } | { template: string } | { release: true };

/** Answers for one run of Helm, and notes what was asked. */
class HelmSession implements Answers {
  readonly made: Made[] = [];
  readonly lookups: Lookup[] = [];
  hasMissed = false;
  private hasBegun = false;

  constructor(
    readonly version: string,
    private readonly given: RenderOptions,
    private readonly unknown: ServedKind[],
  ) {}

  /** Helm refuses to print a kind that is not served. It has read the capabilities before the first template runs. */
  kinds(): ServedKind[] {
    return this.hasBegun ? [...this.given.kinds, ...this.unknown] : this.given.kinds;
  }

  async lookUp(lookup: Lookup): Promise<object | undefined> {
    this.lookups.push(lookup);
    const found = await this.given.lookUp(lookup);
    this.hasMissed ||= !found || !lookup.name;
    return found;
  }

  answer(question: Question): string {
    this.hasBegun = true;
    if ('release' in question) return JSON.stringify(this.given, ['revision', 'isUpgrade']);
    if ('template' in question) return rewriteTemplate(question.template);
    if ('made' in question) return Object.assign(this.made.at(-1) ?? {}, { value: question.made }).value;
    const value = this.given.generate(question, this.made.length) ?? '';
    this.made.push({ ...question, value });
    return value;
  }
}

/** None of the operator's own clusters, caches or time zone may reach a rendering. */
function environment(url: string): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) => !/^HELM_(KUBE|DEBUG|DRIVER)/.test(name));
  const own = { HELM_KUBEAPISERVER: url, KUBECONFIG: devNull, KUBECACHEDIR: devNull, TZ: 'UTC' };
  return { ...Object.fromEntries(inherited), ...own };
}

/** The values go in on stdin, so they are in no file and on no command line. */
async function runHelm(chart: OpenChart, given: RenderOptions, unknown: ServedKind[] = []): Promise<HelmRun> {
  const { release, namespace, includeCrds } = chart.source;
  const args = [
    ...['template', release, chart.copy.path, '--namespace', namespace, '--values', '-', '--skip-tests'],
    // As an install, Helm would ask after each object. The templates are told which it really is.
    ...['--dry-run=server', '--is-upgrade', '--disable-openapi-validation', '--qps', '1000'],
    ...(includeCrds ? ['--include-crds'] : []),
  ];
  const session = new HelmSession(chart.version, given, unknown);
  return withHelmServer(session, async (url) => {
    try {
      return [await helm(args, chart.values, environment(url)), session];
    } catch (error) {
      const { withheld } = error as SlipwayError;
      if (withheld === undefined) throw error;
      const unserved = [...withheld.matchAll(/no matches for kind "(\w+)" in version "([\w./-]+)"/g)];
      if (unserved.length > 0 && unknown.length === 0) {
        const kinds = unserved.map(([, kind = '', apiVersion = '']) => assumedKind(apiVersion, kind));
        return runHelm(chart, given, distinct(kinds));
      }
      const fault = helmFault(withheld, chart.copy);
      const mayPass =
        fault instanceof TemplateError &&
        (session.hasMissed || /error calling lookup/.test(withheld) || (await lacksApi(chart, given, withheld)));
      throw mayPass ? new UnmetNeed(fault.message, { withheld }) : fault;
    }
  });
}

/** Whether Helm would not have said that on a cluster with every API that the chart names. */
async function lacksApi(chart: OpenChart, given: RenderOptions, said: string): Promise<boolean> {
  if (!chart.copy.asksForApis) return false;
  const named = [...chart.copy.apisNamed].map((api) => {
    const [group, version, kind = 'Any'] = api.split('/');
    return assumedKind(`${group}/${version}`, kind);
  });
  const once = { ...chart, copy: { ...chart.copy, asksForApis: false } };
  return runHelm(once, { ...given, kinds: [...given.kinds, ...named] }).then(
    () => true,
    (error: SlipwayError) => error.withheld !== said,
  );
}

const distinct = (kinds: ServedKind[]): ServedKind[] => [
  ...new Map(kinds.map((each) => [`${kindId(each)} ${each.plural}`, each])).values(),
];

/** Helm installs a chart's `crds` before it renders, so its templates see them as served. */
async function withOwnCrds(context: Context, chart: OpenChart, given: RenderOptions, crds: string[]): Promise<HelmRun> {
  const defined = await Promise.all(crds.map((text) => parsed(context, text, chart.source.namespace, false)));
  const kinds = distinct([...given.kinds, ...kindsDefinedBy(defined.flat())]);
  const result = await runHelm(chart, { ...given, kinds });
  // The others belong to subcharts that are switched off.
  const included = crds.filter((text) => result[0].includes(text.trim()));
  return included.length === crds.length ? result : withOwnCrds(context, chart, given, included);
}

export async function renderChart(context: Context, chart: OpenChart, given: RenderOptions): Promise<Rendering> {
  const { namespace, includeCrds } = chart.source;
  const [text, { made, lookups }] = await withOwnCrds(context, chart, given, includeCrds ? chart.copy.crds : []);
  const sensitive =
    chart.sensitive || made.some(({ name }) => name !== 'now') || lookups.some(({ of }) => of.kind === 'Secret');
  const [, fromCrds = '', fromTemplates = ''] =
    /^([^]*?)(^---\n# Source: \S+\/templates\/[^]*|$(?![^]))/m.exec(text) ?? [];
  const crds = await parsed(context, fromCrds, namespace, chart.sensitive);
  const templated = await parsed(context, fromTemplates, namespace, sensitive);
  return {
    crds,
    objects: [...crds, ...templated.filter((each) => !isHook(each))],
    hooks: templated.filter(mayRun),
    made,
    readsCluster: chart.copy.asksForApis || chart.values.includes('.APIVersions') || lookups.length > 0,
  };
}
