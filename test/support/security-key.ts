import { createHash, generateKeyPairSync, sign } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { fieldAt } from '../../activities/ssh/wire.js';

const TYPE = 'sk-ssh-ed25519@openssh.com';
const APPLICATION = 'ssh:';
const [FAILURE, LIST, IDENTITIES, SIGN, SIGNATURE] = [5, 11, 12, 13, 14];
/** The flag for a touch, and a counter. */
const TOUCHED = Buffer.from([1, 0, 0, 0, 1]);

const word = (value: number): Buffer => Buffer.from(value.toString(16).padStart(8, '0'), 'hex');
const field = (...parts: (Buffer | string)[]): Buffer => {
  const data = Buffer.concat(parts.map((part) => Buffer.from(part)));
  return Buffer.concat([word(data.length), data]);
};
const sha256 = (data: Buffer | string): Buffer => createHash('sha256').update(data).digest();

/** An ssh-agent with one key that signs as a FIDO token does, by OpenSSH's PROTOCOL.u2f. */
export async function securityKeyAgent(path: string): Promise<{ line: string; close(): void }> {
  const { publicKey, privateKey } = generateKeyPairSync('ed25519');
  const point = Buffer.from(publicKey.export({ format: 'jwk' }).x!, 'base64url');
  const blob = Buffer.concat([field(TYPE), field(point), field(APPLICATION)]);
  const answer = (request: Buffer): Buffer => {
    if (request[4] === LIST) return field(Buffer.of(IDENTITIES), word(1), field(blob), field('token'));
    if (request[4] !== SIGN) return field(Buffer.of(FAILURE));
    const message = fieldAt(request, fieldAt(request, 5).next).value;
    const signature = sign(null, Buffer.concat([sha256(APPLICATION), TOUCHED, sha256(message)]), privateKey);
    return field(Buffer.of(SIGNATURE), field(field(TYPE), field(signature), TOUCHED));
  };
  const server = createServer((socket) => {
    let request = Buffer.alloc(0);
    socket.on('data', (data) => {
      request = Buffer.concat([request, data]);
      if (request.length < fieldAt(request, 0).next) return;
      socket.write(answer(request));
      request = Buffer.alloc(0);
    });
  });
  await once(server.listen(path), 'listening');
  return { line: `${TYPE} ${blob.toString('base64')}`, close: () => server.close() };
}
