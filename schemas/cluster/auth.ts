// The cluster file's `auth` section: who may call the API servers, and what they may do.
import { choice, listOf, mapOf, matching, nonEmptyListOf, plainText, section, toggle } from './fields.js';
import { reference } from './reference.js';

const identity = matching(/^\S(.*\S)?$/, 'a name', 'Write some text, with no space at either end.');
// The token file and the API server's flags join these with commas.
const listed = /^(?!.*,)\S(.*\S)?$/;
const userGroup = matching(listed, 'the name of one group', 'Give each group its own item in the list.');

const token = section({
  user: identity.describe('The user name that the token stands for.'),
  uid: identity.optional().describe("The user's unique ID."),
  groups: listOf(userGroup).default([]).describe("The user's groups."),
  token: reference.describe('The bearer token.'),
});

const headers = listOf(
  matching(/^[\w-]+$/, 'the name of an HTTP header', 'Write one name, such as X-Forwarded-User.'),
).default([]);

const requestHeader = section({
  ca: reference
    .optional()
    .describe("The CA of the proxy's client certificate, in PEM. It may sign no user's certificate."),
  allowedNames: listOf(matching(listed, 'one common name', 'Give each name its own item in the list.'))
    .default([])
    .describe("The common names that the proxy's certificate may have; needed with ca."),
  usernameHeaders: headers.describe('Headers that name the user, beside X-Remote-User.'),
  groupHeaders: headers.describe("Headers that name the user's groups, beside X-Remote-Group."),
  extraHeaderPrefixes: headers.describe('Prefixes of headers that say more of the user, beside X-Remote-Extra-.'),
});

const oidc = section({
  issuerUrl: matching(
    /^https:\/\/[^\s/?#@]+[^\s?#]*$/,
    "an issuer's URL",
    'Write https://host[:port][/path], exactly as the tokens have it.',
  ).describe("The provider's URL."),
  clientId: identity.describe('The audience that tokens must have.'),
  ca: reference.optional().describe("The CA of the provider's certificate, in PEM, in place of the system's."),
  usernameClaim: identity.default('sub').describe('The claim that names the user.'),
  usernamePrefix: plainText
    .optional()
    .describe('Goes before each name; by default the URL and #, or nothing for email.'),
  groupsClaim: identity.optional().describe("The claim that lists the user's groups."),
  groupsPrefix: plainText.default('').describe('Goes before each group.'),
  requiredClaims: mapOf(identity, plainText).default({}).describe('Claims that a token must have, with their values.'),
});

const abacRule = section({
  user: identity.optional().describe('The user that the rule is for, or * for all who have logged in.'),
  group: identity.optional().describe('The group that the rule is for, or * for all who have logged in.'),
  apiGroup: plainText.optional().describe('The API group, or * for all; the core group if unset.'),
  namespace: plainText.optional().describe('The namespace, or * for all; objects outside any if unset.'),
  resource: plainText.optional().describe('The resource, such as pods, or * for all.'),
  nonResourcePath: plainText.optional().describe('A path such as /version, which may end in *.'),
  readonly: toggle.default(false).describe('Whether the rule allows only get, list and watch.'),
});

const binding = section({
  clusterRole: matching(
    /^(?!\.\.?$)[^\s/%]{1,200}$/,
    'the name of a ClusterRole',
    'Write one such as view, edit or cluster-admin.',
  ).describe('The ClusterRole to grant, in every namespace.'),
  users: listOf(identity).default([]).describe('The users who get it.'),
  groups: listOf(identity).default([]).describe('The groups that get it.'),
});

export const auth = section({
  modes: nonEmptyListOf(choice(['Node', 'RBAC', 'ABAC', 'AlwaysAllow'], ['webhook', 'alwaysdeny']))
    .default(['Node', 'RBAC'])
    .describe('The authorizers, in order: Node and RBAC with or without ABAC, or AlwaysAllow, which gets a warning.'),
  anonymous: toggle.default(false).describe('Whether the API servers take requests with no credentials.'),
  tokens: listOf(token).default([]).describe('Users that log in with a static bearer token.'),
  clientCertificates: section({ ca: reference.describe('The certificates of those CAs, in PEM.') })
    .optional()
    .describe("CAs whose client certificates are taken, beside the cluster's own."),
  requestHeader: requestHeader.optional().describe('A proxy that logs users in and names them in headers.'),
  oidc: oidc.optional().describe('An OpenID Connect provider whose ID tokens are taken.'),
  abacPolicy: listOf(abacRule)
    .default([])
    .describe('What the ABAC mode allows. Each rule has user or group, and resource or nonResourcePath.'),
  bindings: listOf(binding).default([]).describe('Cluster roles for users and groups; one dropped is withdrawn.'),
});
