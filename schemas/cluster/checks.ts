// `run.checks`: what the operator wants to see working between the turns of a run.
import { z } from 'zod';
import { fault, issueText } from '../issues.js';
import { choice, expecting, listOf, section, whole } from './fields.js';
import { LIMITS } from './limits.js';
import { namespaceName, objectName } from './names.js';
import { secretUrl } from './url.js';

export const WORKLOAD_KINDS = ['Deployment', 'StatefulSet', 'DaemonSet'] as const;

const MOST_CHECKS = 50;
const MOST_SECONDS = 3600;

const few = <Item extends z.ZodType>(item: Item): z.ZodDefault<z.ZodArray<Item>> =>
  listOf(item)
    .max(MOST_CHECKS, issueText(fault(`has more than ${MOST_CHECKS} entries`, 'Keep those that matter most.')))
    .default([]);

const workload = section({
  kind: choice(WORKLOAD_KINDS).default('Deployment').describe('The kind of the workload.'),
  namespace: namespaceName.default('default').describe('Its namespace.'),
  name: objectName.describe('Its name.'),
  minAvailable: whole(1, 100_000).optional().describe('How many of its pods must be available; all of them if unset.'),
});

const SCRIPT_FIX = `Write a shell command of up to ${LIMITS.textLength} characters.`;

const command = section({
  run: z
    .string({ error: expecting('text', SCRIPT_FIX) })
    .max(LIMITS.textLength, issueText(fault('is too long', SCRIPT_FIX)))
    .regex(/^[^\0]*\S[^\0]*$/, issueText(fault('is no command', SCRIPT_FIX)))
    .describe("A script for sh, run as root, that must exit 0. Its text is kept in the run's history."),
  where: choice(['control-plane', 'changed-hosts'])
    .default('control-plane')
    .describe('Whether it runs on one control-plane host, which has kubectl, or on each host that is being proved.'),
  timeoutSeconds: whole(1, MOST_SECONDS).default(30).describe('How long one try may take.'),
});

const probe = section({
  url: secretUrl.describe("What to GET. Use a reference if it holds a token, since text is kept in the run's history."),
  status: whole(100, 599).optional().describe('The status that it must answer with; any from 200 to 399 if unset.'),
  from: choice(['control-plane', 'temporal-worker'])
    .default('control-plane')
    .describe('Whether a control-plane host asks, or the machine that carries out the run.'),
  timeoutSeconds: whole(1, MOST_SECONDS).default(5).describe('How long one try may take.'),
});

export const checks = section({
  workloads: few(workload).describe('The workloads that must be available.'),
  commands: few(command).describe('The commands that must succeed.'),
  http: few(probe).describe('The HTTP probes that must pass.'),
  soakSeconds: whole(0, 86_400)
    .default(0)
    .describe('How long the checks must go on passing after each turn. The proof is then made again.'),
});

export type Checks = z.infer<typeof checks>;
