import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { refusalOf } from '../../activities/kube/refusal.js';
import { SENSITIVE, type KubeObject } from '../../render/object.js';

const PASSWORD = '80517733';
const deployment: KubeObject = {
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: 'web', namespace: 'shop', annotations: { [SENSITIVE]: 'true', 'a.b/c': 'd' } },
  spec: {
    template: { spec: { containers: [{ name: 'side' }, { name: 'main', env: [{ name: 'P', value: 1 }], hunter: 2 }] } },
  },
};
const refusal = (status: number, body: object) => refusalOf({ verb: 'apply', object: deployment }, { status, body });
const misfit = (said: string) =>
  refusal(500, { message: `failed to create typed patch object (shop/web; apps/v1, Kind=Deployment): ${said}` });
const invalid = (reason: string, field: string, message = PASSWORD) =>
  refusal(422, { message, details: { causes: [{ reason, field, message }] } });
const MAIN = '.spec.template.spec.containers[name="main"]';

test.each([
  [refusal(500, { message: 'illegal base64 data at input byte 3' }), 'a value that must be in base64 is not'],
  [
    refusal(500, { message: `failed to convert new object to proper version: ${PASSWORD}` }),
    "it does not fit its kind's schema",
  ],
  [
    misfit(`${MAIN}.env[name="P"].value: expected string, got &value.valueUnstructured{Value:${PASSWORD}}`),
    'spec.template.spec.containers[1].env[0].value must be text; write it in quotes',
  ],
  [
    misfit(`${MAIN}.hunter: field not declared in schema`),
    'spec.template.spec.containers[1] has a field that its kind does not',
  ],
  [
    invalid('FieldValueRequired', 'spec.template.spec.containers[0].image'),
    'spec.template.spec.containers[0].image is required',
  ],
  [invalid('FieldValueInvalid', 'metadata.annotations[a.b/c]'), 'metadata.annotations.a.b/c is invalid'],
  [invalid('FieldValueInvalid', 'spec.template', `${PASSWORD}: field is immutable`), 'spec.template cannot be changed'],
  [invalid('FieldValueInvalid', `spec.${PASSWORD}`), 'a field of spec is invalid'],
  [
    refusal(400, { message: `admission webhook "a.b" denied the request: ${PASSWORD}` }),
    'an admission webhook denied it',
  ],
])('a refusal names the field and the fault, and is final: %#', ({ line, cure }, expected) => {
  expect([line, cure]).toEqual([`Deployment shop/web: ${expected}`, undefined]);
});

test('a webhook that is not up is waited for, and a server that is away or an object that moved on is tried again', () => {
  const cures = [
    refusal(500, { message: 'Internal error occurred: failed calling webhook "a.b": connection refused' }),
    refusal(0, {}),
    refusal(409, { message: 'the object has been modified' }),
    refusal(503, { message: 'etcdserver: leader changed' }),
  ].map(({ cure }) => cure);
  expect(cures).toEqual(['wait', 'reread', 'reread', 'reread']);
});

test("wherever the server's answer has a secret, it is withheld and not in the line", () => {
  const piece = fc.constantFrom(
    MAIN,
    '.env[name="',
    '"]',
    '.',
    '[',
    ']',
    ': expected string',
    '): ',
    '\n  ',
    'spec',
    PASSWORD,
  );
  const text = fc.array(piece, { maxLength: 8 }).map((pieces) => pieces.join(''));
  const property = fc.property(
    text,
    text,
    fc.constantFrom('FieldValueRequired', 'FieldValueInvalid'),
    (a, b, reason) => {
      for (const { line, withheld } of [misfit(a + PASSWORD + b), invalid(reason, a, b + PASSWORD)]) {
        expect(line).not.toContain(PASSWORD);
        expect(withheld).toContain(PASSWORD);
      }
    },
  );
  fc.assert(property, { seed: 11, numRuns: 300 });
});
