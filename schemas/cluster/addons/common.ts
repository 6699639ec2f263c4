// The fields that several add-ons have.
import { z } from 'zod';
import { nodeAddress } from '../addresses.js';
import { expecting, listOf, mapOf, matching, plainText, readings, section, toggle, whole } from '../fields.js';
import { LIMITS } from '../limits.js';
import { imageName, namespaceName } from '../names.js';

export const enabled = toggle.default(true).describe('Whether it is installed. When false, it is removed.');

export function image(what = 'The image to run'): z.ZodOptional<z.ZodString> {
  return imageName.optional().describe(`${what}, in place of the one that Slipway pins.`);
}

export function namespace(fallback: string): z.ZodDefault<z.ZodString> {
  return namespaceName.default(fallback).describe('The namespace to install it in, which is made if it is missing.');
}

export const replicas = whole(1, LIMITS.hosts);

export const quantity = matching(
  /^\d+(\.\d+)?([mkMGTPE]|[KMGTPE]i)?$/,
  'a Kubernetes quantity',
  'Write a number with an optional unit, such as 250m, 512Mi or 10G.',
);

const amounts = section({
  cpu: quantity.optional().describe('Cores, such as 250m.'),
  memory: quantity.optional().describe('Bytes, such as 512Mi.'),
});

export const resources = section({
  requests: amounts.optional().describe('What the scheduler sets aside for it.'),
  limits: amounts.optional().describe('The most that it may use.'),
})
  .optional()
  .describe("The main container's CPU and memory.");

export const publicAddress = nodeAddress.optional().describe('An external IP address for its Service.');

// Not absolutePath, which is a path on the worker's machine.
export const dataDirectory = matching(
  /^(\/(?!\.\.?(\/|$))[^/]+)+\/?$/,
  'an absolute path below /',
  'Write the whole path on the node, such as /srv/prometheus.',
)
  .optional()
  .describe('A directory on the node that keeps its data. Without one, the data goes with the pod.');

const error = expecting('text, a number, true or false, or a list of these', 'Write it as on the command line.');
const single = [plainText, z.number(), z.boolean()] as const;
const argument = z.union([...single, listOf(z.union(single, { error })), z.null()], { error });

/** Takes no references, since anyone who may read a pod can read its arguments. */
export const podArgs = mapOf(
  matching(/^[a-z0-9][\w.-]*$/, 'the name of a flag', 'Write the name alone, with no dashes before it.'),
  argument.register(readings, { as: 'argument' }),
)
  .default({})
  .describe('Flags that have the last word: a list repeats the flag, and null removes it.');
