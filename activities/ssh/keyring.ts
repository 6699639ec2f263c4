import { readFile } from 'node:fs/promises';
import type { AnyAuthMethod, ParsedKey } from 'ssh2';
import { agentKeys, SingleKeyAgent } from './agent.js';
import type { Endpoint, KeySource } from './endpoint.js';
import { codeOf, messageOf, NoWayIn } from './errors.js';
import { publicHalf, readPrivateKey, type KeyReading } from './private-key.js';

const MAX_REMEMBERED_KEYS = 64;

export interface Identity {
  /** Where the key came from, for messages. */
  name: string;
  publicKey: Buffer;
  method: AnyAuthMethod;
}

export interface Identities {
  usable: Identity[];
  /** A sentence for each key that could not be offered. */
  problems: string[];
}

type Login = Pick<Endpoint, 'label' | 'setting' | 'user' | 'keys' | 'passphrase' | 'agentSocket'>;
type Finding = Identity | string;

/** Finds the keys to offer to an endpoint. */
export class Keyring {
  /** Decrypting a key blocks the event loop for a good part of a second, and a fleet shares one key. */
  private readonly readings = new Map<string, KeyReading>();

  /** Throws when there is nothing to offer. */
  async identities(login: Login): Promise<Identities> {
    let listing: Promise<Finding[]> | undefined;
    const agent = (): Promise<Finding[]> => (listing ??= fromAgent(login));
    const sources = login.keys.map((source) =>
      source.kind === 'agent' ? agent() : this.fromKey(source, login, agent),
    );
    const findings = (await Promise.all(sources)).flat();
    const problems = findings.filter((finding) => typeof finding === 'string');
    const usable = findings
      .filter((finding) => typeof finding !== 'string')
      .filter(({ publicKey }, index, all) => all.findIndex((other) => other.publicKey.equals(publicKey)) === index);
    if (usable.length > 0) return { usable, problems };

    const advice = `Set ${login.setting}.privateKey, or load a key into ssh-agent.`;
    const sentences = login.keys.length === 1 && problems.length === 1 ? problems : [...problems, advice];
    throw new NoWayIn(login.label, `there is no key to log in with. ${sentences.join(' ')}`);
  }

  private async fromKey(
    source: Exclude<KeySource, { kind: 'agent' }>,
    login: Login,
    agent: () => Promise<Finding[]>,
  ): Promise<Finding[]> {
    const name = source.kind === 'text' ? source.setting : source.path;
    let text: string;
    try {
      text = source.kind === 'text' ? source.text : await readFile(source.path, 'utf8');
    } catch (error) {
      if (source.kind === 'file' && source.usual && codeOf(error) === 'ENOENT') return [];
      return [`${name} cannot be read (${codeOf(error) ?? messageOf(error)}).`];
    }
    const reading = this.read(text, login);
    if ('key' in reading) {
      const { key } = reading;
      return [{ name, publicKey: key.getPublicSSH(), method: { type: 'publickey', username: login.user, key } }];
    }
    // As in OpenSSH, a locked or public key stands for its copy in the agent.
    const publicKey = reading.publicKey ?? (source.kind === 'file' ? await publicKeyBeside(source.path) : undefined);
    const held = publicKey && (await agent()).find((key) => typeof key !== 'string' && key.publicKey.equals(publicKey));
    return [held ?? `${name} ${reading.problem}.`];
  }

  private read(text: string, { passphrase, setting }: Login): KeyReading {
    const id = JSON.stringify([text, passphrase, setting]);
    const reading = this.readings.get(id) ?? readPrivateKey(text, passphrase, `${setting}.passphrase`);
    if (this.readings.size >= MAX_REMEMBERED_KEYS) this.readings.clear();
    this.readings.set(id, reading);
    return reading;
  }
}

async function fromAgent({ agentSocket, user }: Login): Promise<Finding[]> {
  if (!agentSocket) return [];
  const identity = (key: ParsedKey): Identity => ({
    name: `${key.comment || key.type} from ssh-agent`,
    publicKey: key.getPublicSSH(),
    method: { type: 'agent', username: user, agent: new SingleKeyAgent(agentSocket, key) },
  });
  return agentKeys(agentSocket).then(
    (keys) => keys.map(identity),
    () => [`ssh-agent does not answer at ${agentSocket}.`],
  );
}

function publicKeyBeside(path: string): Promise<Buffer | undefined> {
  return readFile(`${path}.pub`, 'utf8').then(publicHalf, () => undefined);
}
