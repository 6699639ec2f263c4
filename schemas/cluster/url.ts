import { z } from 'zod';
import { expecting, matching } from './fields.js';
import { reference } from './reference.js';

// Not by the URL class, which a workflow's sandbox may lack.
export const isHttpUrl = (value: string): boolean => /^https?:\/\/[^\s/?#@\\]+([/?#]\S*)?$/i.test(value);

const FIX = 'Write http(s)://host[:port][/path] with no user name or password, or { env: NAME } or { file: PATH }.';

/** A URL, or a reference to one that holds a token. */
export const secretUrl = z.union([matching(isHttpUrl, 'a usable URL', FIX), reference], {
  error: expecting('a URL or a reference', FIX),
});
