export { createBundle, createTokenKey } from './bundle.js';
export { expiry, isIssuedBy, whyReissue } from './inspect.js';
export { issue, wasIssuedBefore } from './issue.js';
export { readAuthority, readServingPair } from './read.js';
