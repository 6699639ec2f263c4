// Runs beside the server in its private network, and offers each of its ports as a Unix socket in the engine's
// directory, which only the owner can enter. Argument: that directory.
import { rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { LOOPBACK, SERVER_PORTS } from './ports.js';
import { PRIVATE_PORTS } from './private-network.js';
import { dial, relay } from './relay.js';

// A socket's full path may be too long to bind.
process.chdir(process.argv[2] ?? '');
for (const name of SERVER_PORTS) {
  rmSync(`${name}.sock`, { force: true });
  const target = { host: LOOPBACK, port: PRIVATE_PORTS[name] };
  createServer((socket) => relay(socket, dial(target))).listen(`${name}.sock`);
}
