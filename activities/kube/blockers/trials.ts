// What a drain asks of the API server, as dry runs. Kubernetes lets no webhook have a side effect in one.
import type { Request } from '../api.js';
import { grouped } from '../fields.js';
import { covers, creationOf, evictionOf, updateOf, type Admission } from './matching.js';
import { OWN_CORDON, type Pod, type Situation, type Webhook } from './model.js';
import type { Stage } from './stages.js';

const DRY_RUN = '?dryRun=All';
const JSON_BODY = 'Content-Type: application/json';

export interface Trial {
  act: 'cordon' | 'eviction' | 'replacement';
  request: Request;
  /** Those that may be asked. */
  webhooks: Webhook[];
  /** What it stands for: a node, or one workload's pods. */
  names: string[];
  stage: Stage;
}

function cordon(name: string): Request {
  const body = { metadata: { labels: { [OWN_CORDON]: 'true' } }, spec: { unschedulable: true } };
  const header = 'Content-Type: application/merge-patch+json';
  return { method: 'PATCH', path: `/api/v1/nodes/${name}${DRY_RUN}`, header, body };
}

function eviction({ namespace, name }: Pod, deletes: boolean): Request {
  const path = `/api/v1/namespaces/${namespace}/pods/${name}`;
  // It must have no body, which would take the place of the query.
  if (deletes) return { method: 'DELETE', path: path + DRY_RUN, header: JSON_BODY };
  const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name }, deleteOptions: { dryRun: ['All'] } };
  return { method: 'POST', path: `${path}/eviction${DRY_RUN}`, header: JSON_BODY, body };
}

/** It has the labels by which webhooks select the pod, and gets past Pod Security, which is asked before most of them. */
function replacement({ namespace, labels }: Pod): Request {
  const securityContext = {
    runAsNonRoot: true,
    allowPrivilegeEscalation: false,
    capabilities: { drop: ['ALL'] },
    seccompProfile: { type: 'RuntimeDefault' },
  };
  const spec = { containers: [{ name: 'pause', image: 'registry.k8s.io/pause', securityContext }] };
  const body = { apiVersion: 'v1', kind: 'Pod', metadata: { generateName: 'slipway-dry-run-', labels }, spec };
  return { method: 'POST', path: `/api/v1/namespaces/${namespace}/pods${DRY_RUN}`, header: JSON_BODY, body };
}

/** Only those that a fail-closed webhook has a say in. */
export function trialsOf(situation: Situation, stages: Stage[]): Trial[] {
  const trials = stages.flatMap((stage) => {
    const trial = (act: Trial['act'], request: Request, admission: Admission, names: string[]): Trial => {
      const webhooks = situation.webhooks.filter((webhook) => covers(webhook, admission));
      return { act, request, webhooks, names, stage };
    };
    const cordons = situation.nodes
      .filter(({ name, cordoned }) => stage.names.includes(name) && !cordoned)
      .map((node) => trial('cordon', cordon(node.name), updateOf(node), [node.name]));
    const living = stage.pods.filter(({ isEnding }) => !isEnding);
    const moves = [...grouped(living.map((pod) => [pod.owner ?? pod.id, pod])).values()].flatMap((alike) => {
      const [pod, ids] = [alike[0], alike.map(({ id }) => id)];
      return [
        trial('eviction', eviction(pod, situation.options.disableEviction), evictionOf(situation, pod), ids),
        ...(pod.owner ? [trial('replacement', replacement(pod), creationOf(situation, pod), ids)] : []),
      ];
    });
    return [...cordons, ...moves];
  });
  return trials.filter(({ webhooks }) => webhooks.length > 0);
}
