export { createBundle, createTokenKey } from './bundle.js';
export { expiry, fingerprintsIn, isIssuedBy, whyReissue } from './inspect.js';
export { alternativeNames } from './fields.js';
export { canCrossSign, createAuthority, crossSign, issue, wasIssuedBefore } from './issue.js';
export { readAuthority, readServingPair } from './read.js';
