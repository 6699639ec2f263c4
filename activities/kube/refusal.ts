// Why the API server did not take a write, in Slipway's words. Its own may quote any value of the object.
import { isMapping } from '../../render/documents.js';
import { isSensitive, type KubeObject } from '../../render/object.js';
import type { Response } from './api.js';
import { idOf } from './objects.js';
import type { ObjectWrite } from './writes.js';

export interface Refusal {
  line: string;
  withheld: string;
  /** `wait` is for a pod or a controller that may be about to answer; `reread`, for an object that has moved on. */
  cure?: 'wait' | 'reread' | undefined;
}

/** The body of an answer that is no object. */
export interface Status {
  status?: string;
  message?: string;
  details?: { causes?: { reason?: string; field?: string; message?: string }[] };
}

const CAUSES: Record<string, string> = {
  FieldValueRequired: 'is required',
  FieldValueDuplicate: 'is a duplicate',
  FieldValueNotSupported: 'is not one of the supported values',
  FieldValueForbidden: 'is not allowed',
  FieldValueTooLong: 'is too long',
  FieldValueTooMany: 'has too many items',
  FieldValueTypeInvalid: 'has the wrong type',
};

const UNKNOWN_FIELD = 'is no field of its kind';

/** How server-side apply says that an object does not fit its kind's schema. */
const MISFITS: [RegExp, string][] = [
  [/^expected string/, 'must be text; write it in quotes'],
  [/^expected numeric/, 'must be a number'],
  [/^expected boolean/, 'must be true or false'],
  [/^expected list/, 'must be a list'],
  [/^expected map/, 'must be a mapping'],
  [/^field not declared/, UNKNOWN_FIELD],
  [/^element \d+: associative list/, 'has an item that lacks its key'],
  [/^duplicate entries/, 'has two items with one key'],
];

const REASONS: [RegExp, string, Refusal['cure']?][] = [
  [/failed calling webhook|conversion webhook for/, 'a webhook does not answer', 'wait'],
  [/error looking up service account/, 'its ServiceAccount does not exist', 'wait'],
  [/status unknown for quota/, "its namespace's quota is not ready", 'wait'],
  [/^the server could not find the requested resource|^404 page not found/, 'its kind is not served', 'wait'],
  [/^admission webhook "[^"]*" denied/, 'an admission webhook denied it'],
  [
    /ValidatingAdmissionPolicy 'slipway-unenforced-policies'/,
    'nothing would enforce it. Add addons.networkPolicies, or set network.unenforcedPolicies to accept',
  ],
  [/ValidatingAdmissionPolicy '[^']*' with binding/, 'an admission policy denied it'],
  [/violates PodSecurity/, "it violates its namespace's Pod Security level"],
  [/exceeded quota|failed quota/, "it does not fit its namespace's quota"],
  [/because it is being terminated/, 'its namespace is being deleted'],
  [/^namespaces "[^"]*" not found/, 'its namespace does not exist'],
  [/illegal base64 data/, 'a value that must be in base64 is not'],
  [/quantities must match|unable to parse quantity/, 'a quantity, such as of memory, is not valid'],
  [/request is too large|larger than max/, 'it is too large'],
  [/strict decoding error/, 'it has a field that its kind does not'],
  // A controller gave the Node a range since it was read. The next attempt keeps that.
  [/node updates may not change podCIDR/, 'it was given a pod range meanwhile', 'reread'],
];

/** As much of the server's path as the object itself bears out, so that no word of it is the server's. */
function knownPart(value: unknown, path: string): [known: string, rest: string] {
  const step = (): [shown: string, length: number, next: unknown] | undefined => {
    if (isMapping(value)) {
      const [found] = Object.keys(value)
        .flatMap((key) => [`.${key}`, `[${key}]`].map((spelt) => ({ key, spelt })))
        .filter(({ spelt }) => path.startsWith(spelt) && /^($|[.[])/.test(path.slice(spelt.length)))
        .sort((a, b) => b.key.length - a.key.length);
      return found && [`.${found.key}`, found.spelt.length, value[found.key]];
    }
    const [selector, inside = ''] = /^\[((?:[^\]"]|"(?:[^"\\]|\\.)*")*)\]/.exec(path) ?? [];
    if (!Array.isArray(value) || !selector) return undefined;
    const pairs = inside.split(',');
    const hasKey = (item: unknown): boolean =>
      isMapping(item) && Object.entries(item).some(([key, each]) => pairs[0] === `${key}=${JSON.stringify(each)}`);
    const index = /^\d+$/.test(inside) ? Number(inside) : value.findIndex(hasKey);
    return index in value ? [`[${index}]`, selector.length, value[index]] : undefined;
  };
  const [shown, length, next] = step() ?? [];
  if (shown === undefined) return ['', path];
  const [known, rest] = knownPart(next, path.slice(length));
  return [shown + known, rest];
}

function describeField(object: KubeObject, path: string, fault: string): string {
  // A secret of several lines that a template has not indented turns into fields, so such a name may be part of one.
  if (fault === UNKNOWN_FIELD && isSensitive(object)) {
    const [above] = knownPart(object, path.replace(/\.[^.]*$/, ''));
    return `${above.slice(1) || 'it'} has a field that its kind does not`;
  }
  const [known, rest] = knownPart(object, path.startsWith('.') ? path : `.${path}`);
  // A field that is missing cannot be found in the object, but it has a name from the kind's schema.
  const missing = fault === CAUSES.FieldValueRequired && /^(\.[a-z][a-zA-Z]*)+$/.test(rest) ? rest : '';
  const name = (known + missing).slice(1);
  return `${rest && !missing ? `a field${name && ` of ${name}`}` : name} ${fault}`;
}

function faultyFields(object: KubeObject, { message = '', details }: Status): string[] {
  if (message.startsWith('failed to create typed patch object')) {
    return [...message.matchAll(/(?:\): |\n +)(\..*?): ((?:expected|field not|element|duplicate).*)/g)].flatMap(
      ([, path = '', said = '']) =>
        MISFITS.filter(([pattern]) => pattern.test(said)).map(([, fault]) => describeField(object, path, fault)),
    );
  }
  return (details?.causes ?? []).flatMap(({ reason = '', field, message: said = '' }) => {
    const fault = /is immutable|updates to statefulset spec/.test(said) ? 'cannot be changed' : CAUSES[reason];
    return field ? [describeField(object, field, fault ?? 'is invalid')] : [];
  });
}

export function refusalOf({ verb, object }: ObjectWrite, { status, body }: Response): Refusal {
  const answer = (isMapping(body) ? body : {}) as Status;
  const { message = '' } = answer;
  const refusal = (reason: string, cure?: Refusal['cure']): Refusal => ({
    line: `${idOf(object)}: ${reason}`,
    withheld: `${idOf(object)}: ${message}`,
    cure,
  });
  if (status === 0) return refusal('the API server did not answer', 'reread');
  const [, reason, cure] = REASONS.find(([pattern]) => pattern.test(message)) ?? [];
  if (reason) return refusal(reason, cure);
  const fields = [...new Set(faultyFields(object, answer))];
  if (fields.length > 0) return refusal(fields.slice(0, 3).join('; '));
  // These come with the status of a fault in the server, which a retry might cure.
  if (/^failed to (create typed patch|convert|prune)|cannot unmarshal|unable to convert/.test(message))
    return refusal("it does not fit its kind's schema");
  // A patch whose test fails is refused with no cause.
  if (status === 409 || (verb === 'patch' && [404, 422].includes(status)))
    return refusal('someone changed it meanwhile', 'reread');
  if (status === 413) return refusal('it is too large');
  return refusal(`HTTP status ${status}`, status === 429 || status >= 500 ? 'reread' : undefined);
}
