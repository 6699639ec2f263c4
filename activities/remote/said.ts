// What programs on a host said. Any of it may quote a secret, so a message takes from it only phrases that are listed here.
import { SlipwayError } from '../../schemas/failure.js';

/** The part of a script's output that is foreign text. */
interface Said {
  remarks: string[];
  values(kind: 'log'): string[];
}

const REASONS = [
  ...['No space left on device', 'Disk quota exceeded', 'Read-only file system', 'Input/output error'],
  ...['Permission denied', 'Operation not permitted', 'No such file or directory', 'Too many open files'],
  ...['Cannot allocate memory', 'Connection refused', 'Connection reset', 'No route to host', 'Network is unreachable'],
  ...["Couldn't connect to server", 'Operation timed out', 'TLS handshake timeout', 'context deadline exceeded'],
  ...['certificate has expired', 'certificate signed by unknown authority', 'Unable to locate package'],
];
/** A long log has met many errors that it got over. */
const LAST_LINES = 5;

/** Those of `phrases` that the text has, in brackets. They are spelt as in the list, so nothing of the text is copied. */
export function listed(phrases: readonly string[], text: string): string {
  const found = phrases.filter((phrase) => text.toLowerCase().includes(phrase.toLowerCase()));
  return found.length > 0 ? ` (${found.join(', ')})` : '';
}

/** The log that a script quoted, then what its commands printed. */
export const saidIn = (output: Said): string[] => [...output.values('log'), ...output.remarks];

/** A failure in Slipway's own words, with what the script's commands said withheld. */
export function failureOf(cause: string, output: Said, options: { transient?: boolean } = {}): SlipwayError {
  const reasons = listed(REASONS, output.remarks.slice(-LAST_LINES).join('\n'));
  return new SlipwayError(cause + reasons, { ...options, withheld: saidIn(output).join('\n') });
}
