import { once } from 'node:events';
import { connect, constants, createSecureServer, type Http2Session } from 'node:http2';
import type { AddressInfo } from 'node:net';
import type { KeyPair } from '../../schemas/stored/keys.js';

const UNAUTHENTICATED = '16';
const ignore = () => undefined;

/** Stands before a Temporal server as Temporal Cloud's gateway does: it wants a client certificate and an API key. */
export async function tlsFront(upstream: string, { apiKey, ...tls }: KeyPair & { ca: string; apiKey: string }) {
  const backend = connect(`http://${upstream}`).on('error', ignore);
  const sessions: Http2Session[] = [backend];
  const server = createSecureServer({ ...tls, requestCert: true });
  server.on('session', (session) => sessions.push(session));
  server.on('stream', (stream, headers) => {
    stream.on('error', ignore);
    if (headers.authorization !== `Bearer ${apiKey}`) {
      const refusal = { ':status': 200, 'content-type': 'application/grpc', 'grpc-status': UNAUTHENTICATED };
      stream.resume().respond(refusal, { endStream: true });
      return;
    }
    const request = backend.request({ ...headers, ':scheme': 'http' });
    let trailers = {};
    request.on('error', () => stream.close(constants.NGHTTP2_INTERNAL_ERROR));
    request.on('trailers', (received) => (trailers = received));
    request.on('response', (response) => {
      if (stream.closed) return;
      // An error comes as headers alone.
      if ('grpc-status' in response) return stream.respond(response, { endStream: true });
      stream.respond(response, { waitForTrailers: true });
      request.pipe(stream).on('wantTrailers', () => stream.sendTrailers(trailers));
    });
    stream.on('close', () => request.close(constants.NGHTTP2_CANCEL)).pipe(request);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    address: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    close() {
      server.close();
      for (const session of sessions) session.destroy();
    },
  };
}
