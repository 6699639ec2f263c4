// The cluster file's `run` section: how a change is carried out, as opposed to what it builds.
import { z } from 'zod';
import { stepName, WAIVABLE_CHECKS } from '../steps.js';
import { checks } from './checks.js';
import { choice, expecting, listOf, matching, section, toggle, whole } from './fields.js';
import { LIMITS } from './limits.js';
import { secretUrl } from './url.js';

const YEAR = 365 * 24 * 60 * 60;
const seconds = whole(1, YEAR);

const SHARE = 'a number of hosts or a percentage';
const SHARE_FIX = 'Write a whole number from 1, or 1% to 100%.';
const share = z
  .union([whole(1, LIMITS.hosts), matching(/^(?:[1-9]\d{0,2}|(?:[1-9]\d?|100)%)$/, SHARE, SHARE_FIX)], {
    error: expecting(SHARE, SHARE_FIX),
  })
  // So that text always means a percentage.
  .overwrite((value) => (/^\d+$/.test(String(value)) ? Number(value) : value));

const drain = section({
  timeoutSeconds: seconds.default(300).describe('How long a node may take to drain.'),
  gracePeriodSeconds: whole(0, YEAR)
    .optional()
    .describe("How long a pod gets to end, in place of the pod's own setting."),
  deleteEmptyDirData: toggle.default(false).describe('Whether pods with emptyDir volumes are evicted, losing them.'),
  force: toggle.default(false).describe('Whether pods that no controller would replace are evicted.'),
  disableEviction: toggle.default(false).describe('Whether pods are deleted in spite of disruption budgets.'),
});

export const webhook = section({
  url: secretUrl.describe(
    "Where notices are posted. Use a reference if it holds a token, since text is kept in the run's history.",
  ),
  consoleUrl: matching(/^https?:\/\/[^\s/@?#]+\/?$/, "the console's address", 'Write https://host or http://host:port.')
    .optional()
    .describe("The console's address, with no path, so that a notice links to its run."),
});

const approvers = section({
  otherThanStarter: toggle.default(true).describe('Whether the one who started a run is barred from approving it.'),
  names: listOf(
    matching(/^\S(.{0,198}\S)?$/, "a person's name", 'Write it as history shows it, such as ana@example.com.'),
  )
    .default([])
    .describe('The only people who may approve; anyone if empty.'),
});

export const run = section({
  onFailure: choice(['rollback', 'pause', 'keep'])
    .default('rollback')
    .describe('Whether a failed run undoes its changes, waits for you, or stops and leaves them.'),
  approveBefore: listOf(choice(['plan', ...stepName.options]))
    .default([])
    .describe('The steps that wait for approval. With `plan`, the whole run does, before its first change.'),
  approvers: approvers
    .optional()
    .describe('Who may approve. `--yes` then approves nothing, and an empty approveBefore counts as `[plan]`.'),
  approvalTimeoutSeconds: seconds.optional().describe('How long to wait for an approval; for ever if unset.'),
  readyTimeoutSeconds: seconds.default(180).describe('How long to wait for a node to be Ready.'),
  proofTimeoutSeconds: seconds
    .optional()
    .describe(
      'How long the proof waits for something that makes no progress; if unset, 150 for new work and 60 for the rest.',
    ),
  checks: checks.optional().describe('Your own checks, which must pass after each turn of hosts and at the end.'),
  rebootTimeoutSeconds: seconds.default(900).describe('How long maintain waits for a host to come back from a reboot.'),
  drain: drain.prefault({}).describe('How nodes are drained.'),
  maxUnavailable: share
    .default('10%')
    .describe('How many worker nodes may restart at once: a number, or a percentage rounded down to no less than 1.'),
  maxFailedHosts: whole(0, LIMITS.hosts).default(0).describe('How many failed worker nodes may be left out of a run.'),
  slowHostSeconds: seconds
    .default(60)
    .describe(
      'How long a worker node may lag behind all other hosts in a step, where maxFailedHosts would let it be left out.',
    ),
  concurrency: whole(1, 500).default(25).describe('How many hosts are worked on at once.'),
  waive: listOf(choice(WAIVABLE_CHECKS))
    .default([])
    .describe(
      'The preflight checks that warn instead of failing. With `proof`, a run makes no proof but your own checks.',
    ),
  taskQueue: matching(/^\S(.{0,253}\S)?$/, 'the name of a task queue', 'Write up to 255 characters, such as slipway.')
    .optional()
    .describe('The task queue that standing Temporal workers poll; slipway if unset.'),
  webhook: webhook.optional().describe('Is told when a gate opens, and when a run fails or a failure pauses it.'),
});

/** How many worker nodes may be out of service at once, by `run.maxUnavailable`. */
export function batchSize(maxUnavailable: number | string, workers: number): number {
  if (typeof maxUnavailable === 'number') return maxUnavailable;
  return Math.max(1, Math.floor((workers * parseFloat(maxUnavailable)) / 100));
}
