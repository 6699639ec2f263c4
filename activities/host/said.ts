// What programs on a host said. Any of it may quote a secret, so a message takes from it only phrases that are listed here.
import { SlipwayError } from '../../schemas/failure.js';
import type { Output } from './script.js';

const REASONS = [
  'no space left on device',
  'disk quota exceeded',
  'read-only file system',
  'input/output error',
  'permission denied',
  'operation not permitted',
  'no such file or directory',
  'too many open files',
  'cannot allocate memory',
  'address already in use',
  'connection refused',
  'connection reset',
  'no route to host',
  'network is unreachable',
  'i/o timeout',
  'TLS handshake timeout',
  'context deadline exceeded',
  'certificate has expired',
  'certificate signed by unknown authority',
  'unable to locate package',
  'temporary failure resolving',
];
/** A long log has met many errors that it got over. */
const LAST_LINES = 5;

/** Those of `phrases` that the text has, in brackets. They are spelt as in the list, so nothing of the text is copied. */
export function listed(phrases: readonly string[], text: string): string {
  const found = phrases.filter((phrase) => text.toLowerCase().includes(phrase.toLowerCase()));
  return found.length > 0 ? ` (${found.join(', ')})` : '';
}

/** The log that a script quoted, then what its commands printed. */
export const saidIn = (output: Output): string[] => [...output.values('log'), ...output.remarks];

/** A failure in Slipway's own words, with what the script's commands said withheld. */
export function failureOf(cause: string, output: Output, options: { transient?: boolean } = {}): SlipwayError {
  const reasons = listed(REASONS, output.remarks.slice(-LAST_LINES).join('\n'));
  return new SlipwayError(cause + reasons, { ...options, withheld: saidIn(output).join('\n') });
}
