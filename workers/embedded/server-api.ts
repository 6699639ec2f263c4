import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import type { Socket } from 'node:net';
import { text as readText } from 'node:stream/consumers';

const RETENTION = `${90 * 24 * 3600}s`;

/** The supervisor's few calls to Temporal. They go by HTTP because loading the SDK would delay every cold start. */
export class ServerApi {
  constructor(private readonly dial: () => Promise<Socket>) {}

  /** Fails until the server is up. */
  async setRetention(): Promise<void> {
    const namespace = await this.call<{ config: { workflowExecutionRetentionTtl: string } }>('');
    if (!namespace) throw new Error('Temporal has no default namespace');
    if (namespace.config.workflowExecutionRetentionTtl === RETENTION) return;
    await this.call('/update', { config: { workflowExecutionRetentionTtl: RETENTION } });
  }

  async isRunning(workflowId: string): Promise<boolean> {
    const found = await this.call<{ workflowExecutionInfo: { status: string } }>(
      `/workflows/${encodeURIComponent(workflowId)}`,
    );
    return found?.workflowExecutionInfo.status === 'WORKFLOW_EXECUTION_STATUS_RUNNING';
  }

  /** Unlike `isRunning`, this reads an index that lags a little. */
  async anyRunning(taskQueue?: string): Promise<boolean> {
    const query = `ExecutionStatus = "Running"${taskQueue ? ` AND TaskQueue = ${JSON.stringify(taskQueue)}` : ''}`;
    const found = await this.call<{ count?: string }>(`/workflow-count?query=${encodeURIComponent(query)}`);
    return Number(found?.count ?? 0) > 0;
  }

  private async call<T>(path: string, body?: object): Promise<T | undefined> {
    const socket = await this.dial();
    // A request would wait for ever on a socket that had closed before it was made.
    if (socket.destroyed) throw new Error('Temporal closed the connection');
    const sent = request(`http://localhost/api/v1/namespaces/default${path}`, {
      method: body ? 'POST' : 'GET',
      createConnection: () => socket,
      signal: AbortSignal.timeout(10_000),
    });
    // An error after the headers is the response's to report.
    sent.on('error', () => undefined).end(body && JSON.stringify(body));
    const [response] = (await once(sent, 'response')) as [IncomingMessage];
    const text = await readText(response);
    if (response.statusCode === 404) return undefined;
    if (response.statusCode !== 200) throw new Error(`Temporal answered HTTP ${response.statusCode}: ${text}`);
    return JSON.parse(text) as T;
  }
}
