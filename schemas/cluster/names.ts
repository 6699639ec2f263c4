// Names as Kubernetes, DNS and image registries define them.
import type { z } from 'zod';
import { fault } from '../issues.js';
import { matching, text, type Check } from './fields.js';

const LABEL = '[a-z0-9](?:[a-z0-9-]*[a-z0-9])?';
const DNS_LABEL = new RegExp(`^${LABEL}$`);
const SUBDOMAIN = new RegExp(`^${LABEL}(?:\\.${LABEL})*$`);
const QUALIFIED_PART = /^[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?$/;
const QUALIFIED_RULE = 'up to 63 letters, digits, "-", "_" and ".", with a letter or digit at each end';

function isSubdomain(value: string): boolean {
  return value.length <= 253 && SUBDOMAIN.test(value);
}

/** A last label of digits alone is a mistyped IP address, not a name. */
export function isDnsName(value: string): boolean {
  return isSubdomain(value) && value.split('.').every((label) => label.length <= 63) && !/(^|\.)\d+$/.test(value);
}

function lowerCaseName(what: string, pattern: RegExp, maxLength: number): z.ZodString {
  const marks = pattern === DNS_LABEL ? ' and "-"' : ', "-" and "."';
  const fix = `Use up to ${maxLength} lower-case letters, digits${marks}, with a letter or digit at each end.`;
  const fits = (value: string): boolean => value.length <= maxLength && pattern.test(value);
  return text(fix, (value) => {
    if (fits(value)) return undefined;
    if (fits(value.toLowerCase())) return fault(`must be in lower case`, `Write ${value.toLowerCase()}.`);
    return fault(`is not a valid ${what}`, fix);
  });
}

export const clusterName = lowerCaseName('cluster name', DNS_LABEL, 63);
export const namespaceName = lowerCaseName('namespace name', DNS_LABEL, 63);
export const secretName = lowerCaseName('Secret name', SUBDOMAIN, 253);
export const objectName = lowerCaseName('object name', SUBDOMAIN, 253);
// Helm's own limit.
export const releaseName = lowerCaseName('name', DNS_LABEL, 53);
// A Node's name may be longer, but the kubelet copies it into the label kubernetes.io/hostname.
export const nodeName = lowerCaseName('Node name', SUBDOMAIN, 63);

export const groupName = matching(QUALIFIED_PART, 'a valid group name', `Use ${QUALIFIED_RULE}.`);

const checkQualifiedName: Check = (value) => {
  const slash = value.indexOf('/');
  if (QUALIFIED_PART.test(value.slice(slash + 1)) && (slash < 0 || isSubdomain(value.slice(0, slash)))) return;
  return fault('is not a valid key', `Use ${QUALIFIED_RULE}, after an optional lower-case prefix like example.com/.`);
};

/** The key of a label or a taint. */
export const labelKey = text('Write a key such as example.com/disk.', checkQualifiedName);

export const labelValue = text('Write it in quotes.', (value) => {
  if (value === '' || QUALIFIED_PART.test(value)) return undefined;
  return fault('is not a valid label or taint value', `Use ${QUALIFIED_RULE}.`);
});

export const featureGate = matching(
  /^[A-Z][A-Za-z0-9]*$/,
  'the name of a feature gate',
  'Write it as Kubernetes does, such as InPlacePodVerticalScaling.',
);

export const loginName = matching(/^[^\s:/-][^\s:/]{0,255}$/, 'a login name', 'Write the name alone, such as ops.');

const REGISTRY = `(?:${LABEL}(?:\\.${LABEL})*|\\[[0-9a-f:]+\\])(?::\\d{1,5})?`;
const PATH_PART = '[a-z0-9]+(?:(?:\\.|__?|-+)[a-z0-9]+)*';
const SHORT = '(?=.{1,400}$)';

export const imageRegistry = matching(
  new RegExp(`^${SHORT}${REGISTRY}(?:/${PATH_PART})*$`),
  'an image registry',
  'Write host[:port][/path] in lower case, with no https:// and no final slash.',
);

export const imageName = matching(
  new RegExp(
    `^${SHORT}(?:${REGISTRY}/)?${PATH_PART}(?:/${PATH_PART})*(?::\\w[\\w.-]{0,127})?(?:@sha256:[0-9a-f]{64})?$`,
  ),
  'an image name',
  'Write [registry/]name[:tag][@sha256:digest], with the name in lower case.',
);

/** Becomes a directory's name under containerd's certs.d. */
export const mirroredRegistry = matching(
  new RegExp(`^(?=.{1,255}$)(?:_default|${REGISTRY})$`),
  'the name of a registry',
  'Write host[:port] in lower case, such as docker.io, or _default for every registry.',
);
