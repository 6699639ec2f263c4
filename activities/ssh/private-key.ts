import ssh2, { type ParsedKey } from 'ssh2';
import { fieldAt, keyType } from './wire.js';

const OPENSSH_MAGIC = 'openssh-key-v1\0';

/** A usable key; or why it is not, with its public half if that can be read, since an agent may hold the rest. */
export type KeyReading = { key: ParsedKey } | { problem: string; publicKey: Buffer | undefined };

/** `passphraseSetting` is the setting that messages should name. */
export function readPrivateKey(text: string, passphrase: string | undefined, passphraseSetting: string): KeyReading {
  const key = parse(text, passphrase);
  if (key?.isPrivateKey()) return { key };
  const publicKey = publicHalf(text);
  return { problem: diagnose(text, publicKey, passphrase, passphraseSetting), publicKey };
}

/** The public key in a `.pub` line, or in the clear header of an OpenSSH private key. */
export function publicHalf(text: string): Buffer | undefined {
  const header = openSshHeader(text);
  if (header) return header.publicKey;
  const [type, encoded = ''] = text.trim().split(/\s+/);
  const key = Buffer.from(encoded, 'base64');
  return type && keyType(key) === type ? key : undefined;
}

function parse(text: string, passphrase: string | undefined): ParsedKey | undefined {
  try {
    // A passphrase read from a file ends in a newline that is not part of it.
    const key = ssh2.utils.parseKey(text, passphrase?.replace(/\r?\n$/, ''));
    return key instanceof Error ? undefined : key;
  } catch {
    // ssh2 returns most errors, but throws when it decrypts a PEM key into garbage.
    return undefined;
  }
}

function diagnose(
  text: string,
  publicKey: Buffer | undefined,
  passphrase: string | undefined,
  setting: string,
): string {
  const type = publicKey ? keyType(publicKey) : '';
  const header = openSshHeader(text);
  if (type.includes('-cert-')) return 'is an SSH certificate. Give its key as privateKey, and this as certificate';
  if (type.startsWith('sk-')) return `is on a hardware token (${type}), which only the system's ssh can use`;
  if (publicKey && !header) return 'is a public key. Give the private key, the file without .pub';
  if (/BEGIN (ENCRYPTED )?PRIVATE KEY/.test(text)) {
    return 'is in PKCS8 format, which Slipway cannot read. Convert a copy to OpenSSH format: ssh-keygen -p -f COPY';
  }
  if (header?.cipher.startsWith('chacha20')) {
    return `is encrypted with ${header.cipher}, which Slipway cannot read. Change that: ssh-keygen -p -Z aes256-ctr -f FILE`;
  }
  const encrypted = header ? header.cipher !== 'none' : /^(Proc-Type: 4,ENCRYPTED|Encryption: aes)/m.test(text);
  if (!encrypted) return 'is not a private key in OpenSSH or PEM format. Check that it is whole, with its line breaks';
  return passphrase
    ? `cannot be decrypted: the passphrase is wrong. Correct ${setting}`
    : `needs a passphrase. Set ${setting}, or load the key into ssh-agent`;
}

function openSshHeader(text: string): { cipher: string; publicKey: Buffer } | undefined {
  const body = /-----BEGIN OPENSSH PRIVATE KEY-----\r?\n([^-]+)-----END/.exec(text)?.[1];
  const data = Buffer.from(body ?? '', 'base64');
  if (data.toString('latin1', 0, OPENSSH_MAGIC.length) !== OPENSSH_MAGIC) return undefined;
  const cipher = fieldAt(data, OPENSSH_MAGIC.length);
  const kdfName = fieldAt(data, cipher.next);
  const kdfOptions = fieldAt(data, kdfName.next);
  const afterKeyCount = kdfOptions.next + 4;
  return { cipher: cipher.value.toString(), publicKey: fieldAt(data, afterKeyCount).value };
}
