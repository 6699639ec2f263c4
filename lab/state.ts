import { existsSync } from 'node:fs';
import { readdir, readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { InputError } from '../schemas/failure.js';
import { LABS } from './machine.js';

const labHost = z.object({
  name: z.string(),
  role: z.enum(['control-plane', 'worker']),
  address: z.string(),
  address6: z.string(),
});

/** `routed` has the worker nodes behind a router. `filtered` drops foreign source addresses, as clouds do. */
export const NETWORKS = ['flat', 'routed', 'filtered'] as const;

const labState = z.object({
  name: z.string(),
  /** The third octet of the lab's /24. */
  subnet: z.int(),
  network: z.enum(NETWORKS).default('flat'),
  /** Its hosts are virtual machines, and not containers. */
  vm: z.boolean().default(false),
  artifacts: z.string(),
  image: z.object({ rootfs: z.string(), repository: z.string() }),
  hosts: z.array(labHost),
});

export type LabHost = z.infer<typeof labHost>;
export type LabState = z.infer<typeof labState>;

/** Names become paths, host names and cgroups. They hold no dot, which `qualifiedName` relies on. */
export function checkName(kind: 'lab' | 'host', name: string): void {
  if (!/^[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?$/.test(name)) {
    throw new InputError(`"${name}" cannot name a ${kind}. Use up to 40 lower-case letters, digits and inner hyphens.`);
  }
}

/** What a lab's, or one of its hosts', network namespace, container and cgroups are called on the machine. */
export function qualifiedName(lab: string, host?: string): string {
  return host === undefined ? `slipway.${lab}` : `slipway.${lab}.${host}`;
}

export function labDirectory(lab: string): string {
  return join(LABS, lab);
}

export function hostDirectory(lab: string, host: string): string {
  return join(labDirectory(lab), 'hosts', host);
}

export function privateKeyFile(lab: string): string {
  return join(labDirectory(lab), 'id_ed25519');
}

function stateFile(lab: string): string {
  return join(labDirectory(lab), 'lab.json');
}

export async function readState(lab: string): Promise<LabState> {
  checkName('lab', lab);
  if (!existsSync(stateFile(lab))) {
    throw new InputError(`There is no lab named "${lab}". Start one with: slipway lab up --hosts 2 --name ${lab}`);
  }
  return labState.parse(JSON.parse(await readFile(stateFile(lab), 'utf8')));
}

export async function writeState(state: LabState): Promise<void> {
  const file = stateFile(state.name);
  await writeFile(`${file}.new`, JSON.stringify(state, null, 2));
  await rename(`${file}.new`, file);
}

export async function subnetsOfLabs(): Promise<number[]> {
  const labs = await Promise.allSettled((await readdir(LABS)).map(readState));
  return labs.flatMap((lab) => (lab.status === 'fulfilled' ? [lab.value.subnet] : []));
}
