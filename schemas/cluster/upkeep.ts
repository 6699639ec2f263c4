// The cluster file's `backup` and `schedule` sections.
import { absolutePath, matching, section, toggle, whole } from './fields.js';
import { reference } from './reference.js';

export const backup = section({
  to: section({ directory: absolutePath.describe("The directory, on the Temporal worker's machine.") })
    .optional()
    .describe('Where archives are written.'),
  keep: whole(1, 10_000).optional().describe("How many of the cluster's newest archives stay there; all if unset."),
  passphrase: reference.optional().describe('The passphrase that encrypts and opens the archives.'),
  encrypt: toggle.default(true).describe("Whether archives are encrypted. They hold all of the cluster's keys."),
});

const cron = matching(
  /^(@(hourly|daily|weekly|monthly|yearly)|@every \d+[smhd]|[\w*,/-]+( +[\w*,/-]+){4})$/,
  'a cron line',
  'Write five fields in quotes, as in "30 2 * * *", or @daily, or "@every 6h".',
).describe('When to run, in UTC.');

export const schedule = section({
  drift: section({ cron, repair: toggle.default(false).describe('Whether drift is repaired, or only reported.') })
    .optional()
    .describe('Compares the cluster with its record.'),
  certs: section({ cron }).optional().describe('Renews the certificates that expire within 30 days.'),
  backup: section({ cron }).optional().describe('Writes an archive, and removes those beyond backup.keep.'),
  defragment: section({ cron }).optional().describe("Defragments etcd's members, one at a time."),
});

export const scheduledTask = schedule.keyof();
