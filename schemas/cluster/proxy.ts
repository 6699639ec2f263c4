// The HTTP proxy through which hosts get images and packages.
import { z } from 'zod';
import { fault } from '../issues.js';
import { checkUrl } from './addresses.js';
import { expecting, listOf, section, text, type Check } from './fields.js';
import { parseCidr, parseIp, splitHostPort } from './ip.js';
import { isDnsName } from './names.js';
import { reference } from './reference.js';

const URL_FIX = 'Write http(s)://host:port, as in http://proxy.example.com:3128.';
const LOGIN = /(?<=^https?:\/\/).*@/s;

/** Of a proxy's whole URL, which only a reference may hold. */
export const checkProxyUrl: Check = (value) => {
  // Go takes no other characters here, and goes round a proxy whose URL it cannot parse.
  if (!/^(([\w.~!$&'()*+,;=:-]|%[\da-f]{2})*@)?$/i.test(LOGIN.exec(value)?.[0] ?? '')) {
    return fault('has a user name or password that is not URL-encoded', 'Write %40 for @, %23 for # and so on.');
  }
  return checkUrl(/^\/?$/, URL_FIX)(value.replace(LOGIN, ''));
};

const HAS_LOGIN = fault(
  'holds a user name or password',
  'Keep the whole URL in a variable or a file, and write { env: NAME } or { file: PATH }.',
);

const plainUrl = text(URL_FIX, (value) => (value.includes('@') ? HAS_LOGIN : checkProxyUrl(value)));
const proxyUrl = z.union([plainUrl, reference], { error: expecting('a URL or a reference', URL_FIX) });

const BYPASS_FIX = 'Write one name, domain, address or range in each item, as in [.example.com, 192.0.2.0/24].';

const checkBypass: Check = (value) => {
  const host = splitHostPort(value)?.host ?? value;
  const valid = parseCidr(value) ?? parseIp(host) ?? isDnsName(host.replace(/^\./, ''));
  return valid ? undefined : fault('is not a name, a domain, an address or a range', BYPASS_FIX);
};

// apt and curl know no wildcard, and all take a leading dot for the same.
const bypass = text(BYPASS_FIX, checkBypass, (value) => value.toLowerCase().replace(/^\*\./, '.'));

export const proxy = section({
  http: proxyUrl.optional().describe("The proxy's URL; a reference, if it holds a password."),
  https: proxyUrl.optional().describe('The proxy for HTTPS requests; by default the same.'),
  noProxy: listOf(bypass)
    .default([])
    .describe("Names, domains, addresses and ranges to reach directly, beside loopback and the cluster's own."),
});
