import { listCertificates } from '../activities/inspect/certificates.js';
import { directly } from '../activities/direct.js';
import { InputError } from '../schemas/failure.js';
import type { Action } from './commands.js';
import { Printer, table } from './output.js';
import { starter } from './start.js';

const DAY_MS = 86_400_000;

export const certs: Action = async (file, flags) => {
  if (flags.renew) return starter('certs')(file, flags);
  if (flags.due ?? flags.plan) throw new InputError('--due and --plan go with --renew.');
  const { certificates, warnings } = await directly((context) => listCertificates(context, file.spec));
  const rows = certificates.map(({ host, name, expiresAt }) => {
    const left = Date.parse(expiresAt) - Date.now();
    return [host, name, expiresAt.slice(0, 10), left > 0 ? `${Math.floor(left / DAY_MS)} days` : 'EXPIRED'];
  });
  const out = new Printer(flags);
  out.say(...table([['HOST', 'CERTIFICATE', 'EXPIRES', 'LEFT'], ...rows]).map((line) => out.paint(undefined, line)));
  out.warn(warnings);
  out.result({ certificates, warnings });
  return certificates.length === 0 && warnings.length > 0 ? 1 : undefined;
};
