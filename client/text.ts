import { stripVTControlCharacters } from 'node:util';

/** Hosts' logs and files pass through here, and must not drive the terminal. */
export const harmless = (text: string): string => stripVTControlCharacters(text).replace(/[^\P{Cc}\t\n]/gu, '');
