import { stripVTControlCharacters } from 'node:util';
import { quote } from 'shell-quote';

/** Hosts' logs and files pass through here, and must not drive the terminal. */
export const harmless = (text: string): string => stripVTControlCharacters(text).replace(/[^\P{Cc}\t\n]/gu, '');

/** A worker does not know where the cluster file is, so the commands that it names have FILE. */
export const naming = (path: string | undefined, text: string): string =>
  path === undefined ? text : text.replace(/(?<=\bslipway [a-z]+ )FILE\b/g, () => quote([path]));
