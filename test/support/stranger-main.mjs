// Becomes `nobody` once its code is loaded, tries each port of loopback that it is given, and prints what succeeded.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { Connection, makeGrpcRetryInterceptor } from '@temporalio/client';

process.setgroups([]);
process.setgid(Number(execFileSync('id', ['-g', 'nobody'])));
process.setuid('nobody');

const WORKFLOWS = '/api/v1/namespaces/default/workflows';
// As from a page of another site whose name has been pointed at loopback. This type needs no preflight.
const headers = { Host: 'page.example', Origin: 'http://page.example', 'Content-Type': 'text/plain' };

async function page(client, port, path, body) {
  const method = body ? 'POST' : 'GET';
  const signal = AbortSignal.timeout(10_000);
  const options = { host: '127.0.0.1', port, path, method, headers, signal, rejectUnauthorized: false };
  const [response] = await once(client.request(options).end(body && JSON.stringify(body)), 'response');
  // The Web UI answers any path with a page, which is not JSON.
  return response.statusCode === 200 && JSON.parse(await text(response));
}

async function poll(port) {
  const interceptors = [makeGrpcRetryInterceptor({ retryableDecider: () => false, delayFunction: () => 0 })];
  const channelArgs = { 'grpc.enable_http_proxy': 0 };
  const connection = Connection.lazy({ address: `127.0.0.1:${port}`, interceptors, channelArgs });
  const request = { namespace: 'default', taskQueue: { name: 'unserved' } };
  const task = await connection.withDeadline(Date.now() + 10_000, () =>
    connection.workflowService.pollWorkflowTaskQueue(request),
  );
  return task.taskToken.length > 0;
}

const done = new Set();
const attempt = (name, succeeds) => succeeds.then((answer) => answer && done.add(name)).catch(() => undefined);
const start = { workflowType: { name: 'maintain' }, taskQueue: { name: 'elsewhere' } };
await Promise.all(
  process.argv
    .slice(2)
    .flatMap((port) => [
      attempt('poll', poll(port)),
      ...[http, https].flatMap((client) => [
        attempt('list', page(client, port, WORKFLOWS)),
        attempt('read', page(client, port, `${WORKFLOWS}/target/history`)),
        attempt('signal', page(client, port, `${WORKFLOWS}/target/signal/approve`, {})),
        attempt('start', page(client, port, `${WORKFLOWS}/from-a-page`, start)),
      ]),
    ]),
);
process.stdout.write(JSON.stringify([...done].sort()), () => process.exit(0));
