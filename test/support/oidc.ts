// A real OpenID provider on loopback, whose login page takes any password.
import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import Provider from 'oidc-provider';
import type { Page } from 'playwright-core';

export const CLIENT = { id: 'console', secret: 'the-consoles-own-secret' };

/** `people` has each one's claims, by their login. */
export async function oidcProvider(consoleUrl: string, people: Record<string, object>) {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const issuer = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const provider = new Provider(issuer, {
    clients: [{ client_id: CLIENT.id, client_secret: CLIENT.secret, redirect_uris: [`${consoleUrl}/callback`] }],
    claims: { email: ['email', 'email_verified'], groups: ['groups'] },
    cookies: { keys: ['for the test'] },
    jwks: { keys: [generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ format: 'jwk' })] },
    pkce: { required: () => true },
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
    findAccount: (_: unknown, sub: string) => ({ accountId: sub, claims: () => ({ sub, ...people[sub] }) }),
  });
  server.on('request', provider.callback());
  return { issuer, close: () => server.close().closeAllConnections() };
}

/** Opens a page of the console, and goes through the provider's login and consent. */
export async function signIn(page: Page, url: string, login: string): Promise<Page> {
  await page.goto(url, { waitUntil: 'commit' });
  await page.fill('[name=login]', login);
  await page.fill('[name=password]', 'any');
  await page.getByRole('button', { name: 'Sign-in' }).click();
  await page.getByRole('button', { name: 'Continue' }).click();
  await page.locator('main').waitFor();
  return page;
}
