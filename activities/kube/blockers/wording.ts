import { listNames } from '../../../policy/outcome.js';
import type { Finding, Pod, Webhook } from './model.js';

const nodesOf = (pods: Pod[]): string => listNames([...new Set(pods.map(({ node }) => node))]);

/** Such as `the pods default/a, default/b on w1`. */
export function describePods(pods: Pod[]): string {
  return `the pod${pods.length > 1 ? 's' : ''} ${listNames(pods.map(({ id }) => id))} on ${nodesOf(pods)}`;
}

export const describeWebhook = ({ name, configuration }: Webhook): string => `the webhook ${name} (${configuration})`;

export const unless = (escape: string, message: string): Finding => ({
  message: `unless ${escape}, ${message}`,
  isDoubtful: true,
});
