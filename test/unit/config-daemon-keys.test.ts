import { expect, test } from '@jest/globals';
import { keyProblems } from '../../activities/cluster/inputs.js';
import { file, load, MINIMAL, problemsIn, refusalOf } from '../fixtures/config/load.js';
import { specOf } from '../support/spec.js';

const at = (version: string, text: string): string => MINIMAL.replace('1.34.3', version) + text;

test('a slip is refused at its place in the file, with the key that was meant', async () => {
  const { message } = await refusalOf(`${MINIMAL}kubelet:\n  config:\n    maxPod: 50`);
  expect(message).toBe(`${file}:9:5: kubelet.config.maxPod: is not a setting of kubelet 1.34. Did you mean maxPods?`);
});

test.each([
  ['kubelet: { config: { max-pods: 5 } }', 'kubelet.config.max-pods', 'Did you mean maxPods?'],
  ['kubelet: { config: { clusterDns: [a] } }', 'kubelet.config.clusterDns', 'Did you mean clusterDNS?'],
  ['kubelet: { config: { constructor: 1 } }', 'kubelet.config.constructor', 'Remove it; the nearest key here is'],
  ['kubelet: { config: { imageGCHighThreshold: 1 } }', 'imageGCHighThreshold', 'is imageGCHighThresholdPercent.'],
  ['kubelet: { config: { authentication: { webhook: { cacheTl: 1s } } } }', 'webhook.cacheTl', 'mean cacheTTL?'],
  ['kubelet: { config: { reservedMemory: [{ numaNode: 0 }, { limit: {} }] } }', 'reservedMemory[1].limit', 'limits?'],
  ['groups: { db: { kubelet: { config: { maxpods: 5 } } } }', 'groups.db.kubelet.config.maxpods', 'mean maxPods?'],
  ['kubeProxy: { config: { ipvs: { strictArp: true } } }', 'kubeProxy.config.ipvs.strictArp', 'mean strictARP?'],
  ['kubeProxy: { config: { strictARP: true } }', 'kubeProxy.config.strictARP', 'it belongs at ipvs.strictARP.'],
  ['kubeProxy: { config: { ipvs.scheduler: rr } }', '["ipvs.scheduler"]', 'Check its nesting'],
  ['kubeProxy: { config: { maxPods: 5 } }', 'kubeProxy.config.maxPods', 'is not a setting of kube-proxy 1.34'],
])('%s', async (line, field, advice) => {
  const [problem, ...others] = await problemsIn(MINIMAL + line);
  expect(others).toEqual([]);
  expect(problem).toContain(`${field}: `);
  expect(problem).toContain(advice);
});

test('open mappings, references and removals pass', async () => {
  const { warnings } = await load(`${MINIMAL}kubelet:
  config:
    evictionHard: { memory.available: 1Gi }
    featureGates: { Anything: true }
    reservedMemory: [{ numaNode: 0, limits: { hugepages-1Gi: 2Gi } }]
    tracing: { endpoint: { env: COLLECTOR } }
    authentication: { x509: null }`);
  expect(warnings).toEqual([]);
});

test("keys go by the file's version", async () => {
  const line = 'kubelet: { config: { userNamespaces: { idsPerPod: 65536 } } }';
  expect(await problemsIn(at('1.32.3', line))).toEqual([
    '7 kubelet.config.userNamespaces: is not a setting of kubelet 1.32. Remove it, or use Kubernetes 1.33 or later.',
  ]);
  expect((await load(at('1.33.0', line))).warnings).toEqual([]);
});

test('a version newer than the table gets a warning only', async () => {
  const { spec, warnings } = await load(at('1.38.0', 'kubelet: { config: { maxPod: 5 } }'));
  expect(warnings).toContain(
    `${file}:7:22: kubelet.config.maxPod: is not a setting of kubelet 1.37. Ignore this if 1.38 has it. Did you mean maxPods?`,
  );
  expect(keyProblems(spec, '1.38.0')).toEqual([]);
});

test('a stored spec with such a key still parses, and preflight is what refuses it', () => {
  expect(keyProblems(specOf({ kubelet: { config: { maxPod: 5 } } }), '1.34.3')).toEqual([
    { check: 'inputs', message: 'kubelet.config.maxPod: is not a setting of kubelet 1.34. Did you mean maxPods?' },
  ]);
});
