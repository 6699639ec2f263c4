// For a team: OpenID Connect's code flow with PKCE. The session is a signed cookie, so the console stores nothing.
import type { Context } from 'hono';
import { deleteCookie, getSignedCookie, setSignedCookie } from 'hono/cookie';
import * as oidc from 'openid-client';
import { z } from 'zod';
import { SlipwayError } from '../schemas/failure.js';
import { isLoopback } from './address.js';
import { keptSecret } from './secret.js';
import { Refusal, type Door, type Env, type Visitor } from './visitor.js';

const SECONDS = { session: 8 * 3600, attempt: 600 };
const GROUP = 'group:';

export interface OidcSettings {
  issuer: string;
  clientId: string;
  clientSecret: string | undefined;
  scope: string;
  /** Email addresses, `group:NAME` or `sub:SUBJECT`. */
  operators: string[];
  viewers: string[];
}

const COOKIES = {
  /** `is` has those of the person's names and groups that the settings mention. */
  session: z.object({ name: z.string(), is: z.array(z.string()), until: z.number() }),
  attempt: z.object({ state: z.string(), nonce: z.string(), verifier: z.string(), to: z.string(), until: z.number() }),
};
type Cookie<Name extends keyof typeof COOKIES> = z.infer<(typeof COOKIES)[Name]>;

const claims = z.object({
  sub: z.string(),
  email: z.string().optional().catch(undefined),
  email_verified: z.stringbool().or(z.boolean()).catch(false),
  groups: z.array(z.string()).catch([]),
});

/** An address in any case is the same address. */
const normal = (who: string): string => (/^(group|sub):/.test(who) ? who : who.toLowerCase());

/** Anyone may type any address into some providers, so only one that is verified names a person. */
function namesIn(given: object): { name: string; all: string[] } {
  const { sub, email, email_verified: isVerified, groups } = claims.parse(given);
  const name = isVerified && email?.includes('@') && !email.includes(':') ? email.toLowerCase() : `sub:${sub}`;
  return { name, all: [name, `sub:${sub}`, ...groups.map((group) => GROUP + group)] };
}

function discover({ issuer, clientId, clientSecret }: OidcSettings): Promise<oidc.Configuration> {
  const url = new URL(issuer);
  const execute = [oidc.enableNonRepudiationChecks, ...(isLoopback(url.hostname) ? [oidc.allowInsecureRequests] : [])];
  const login = clientSecret ? oidc.ClientSecretBasic(clientSecret) : oidc.None();
  return oidc.discovery(url, clientId, undefined, login, { execute, timeout: 10 }).catch((error: Error) => {
    throw new SlipwayError(`Cannot read the OIDC provider's settings at ${issuer}: ${error.message}.`);
  });
}

export async function oidcDoor(settings: OidcSettings, origin: URL): Promise<Door> {
  const [provider, secret] = await Promise.all([discover(settings), keptSecret('console-session-key')]);
  const [operators, viewers] = [settings.operators.map(normal), settings.viewers.map(normal)];
  const callback = new URL('/callback', origin);
  const secure = origin.protocol === 'https:';
  // Cookies know no ports, and two consoles may share a machine and a state directory.
  const nameOf = (cookie: string): string => `${secure ? '__Host-' : ''}slipway-${cookie}${origin.port}`;
  const key = JSON.stringify([secret, origin.href, settings.issuer, settings.clientId]);
  const flags = { path: '/', httpOnly: true, sameSite: 'Lax', secure } as const;

  function write<Name extends keyof typeof COOKIES>(
    c: Context,
    name: Name,
    value: Omit<Cookie<Name>, 'until'>,
  ): Promise<void> {
    const text = JSON.stringify({ ...value, until: Date.now() + SECONDS[name] * 1000 });
    return setSignedCookie(c, nameOf(name), text, key, { ...flags, maxAge: SECONDS[name] });
  }

  async function read<Name extends keyof typeof COOKIES>(c: Context, name: Name): Promise<Cookie<Name> | undefined> {
    const { data } = COOKIES[name].safeParse(JSON.parse((await getSignedCookie(c, key, nameOf(name))) || 'null'));
    return data && data.until > Date.now() ? (data as Cookie<Name>) : undefined;
  }

  const roleOf = (names: string[]): Visitor['role'] | undefined =>
    names.some((name) => operators.includes(name))
      ? 'operator'
      : names.some((name) => viewers.includes(name))
        ? 'viewer'
        : undefined;

  const stranger = (name: string): Refusal =>
    new Refusal(403, `${name} is neither a viewer nor an operator of this console.`);

  async function sendToProvider(c: Context<Env>): Promise<Response> {
    const [state, nonce, verifier] = [oidc.randomState(), oidc.randomNonce(), oidc.randomPKCECodeVerifier()];
    await write(c, 'attempt', {
      state,
      nonce,
      verifier,
      to: c.req.path.startsWith('/clusters/') ? encodeURI(c.req.path) : '/',
    });
    const challenge = {
      code_challenge: await oidc.calculatePKCECodeChallenge(verifier),
      code_challenge_method: 'S256',
    };
    return c.redirect(
      oidc.buildAuthorizationUrl(provider, {
        redirect_uri: callback.href,
        scope: settings.scope,
        state,
        nonce,
        ...challenge,
      }),
    );
  }

  async function identify(c: Context<Env>, { state, nonce, verifier }: Cookie<'attempt'>): Promise<object> {
    const answer = new URL(new URL(c.req.url).search, callback);
    const checks = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier };
    const tokens = await oidc.authorizationCodeGrant(provider, answer, checks);
    const token = tokens.claims();
    // Providers differ in which of the two has the address and the groups.
    const hasMore = token && provider.serverMetadata().userinfo_endpoint && !(token.email && token.groups);
    return { ...token, ...(hasMore && (await oidc.fetchUserInfo(provider, tokens.access_token, token.sub))) };
  }

  return {
    base: '',
    guard(app) {
      app.get(callback.pathname, async (c) => {
        const attempt = await read(c, 'attempt');
        if (!attempt)
          throw new Refusal(
            400,
            'This sign-in did not begin in this browser, or took too long. Open the console again.',
          );
        deleteCookie(c, nameOf('attempt'), flags);
        const { name, all } = namesIn(
          await identify(c, attempt).catch((error: Error & { error?: string }) => {
            throw new Refusal(401, `The sign-in failed: ${error.error ?? error.message}.`);
          }),
        );
        if (!roleOf(all)) throw stranger(name);
        await write(c, 'session', { name, is: all.filter((each) => roleOf([each])) });
        return c.redirect(attempt.to);
      });
      app.post('/sign-out', (c) => {
        deleteCookie(c, nameOf('session'), flags);
        throw new Refusal(200, 'You have signed out of the console. Your session with the provider goes on.');
      });
      app.use(async (c, next) => {
        const session = await read(c, 'session');
        const isPerson = c.req.method === 'GET' && !!c.req.header('accept')?.includes('text/html');
        if (!session && isPerson) return sendToProvider(c);
        if (!session) throw new Refusal(401, 'You are not signed in. Load the page again to do so.');
        const role = roleOf(session.is);
        if (!role) throw stranger(session.name);
        c.set('visitor', { name: session.name, role, canSignOut: true });
        c.set('base', '');
        return next();
      });
    },
  };
}
