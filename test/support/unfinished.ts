// What a person sees of a run that stopped partway, and what they do about it.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { Client, Connection, type WorkflowHandle } from '@temporalio/client';
import { parse } from 'shell-quote';
import { Command, type TestCluster } from './cluster.js';
import { ownersConnection } from './engine.js';

/** Reaches the latest run as Temporal's own tools do. */
export async function withRun<T>(cluster: TestCluster, work: (run: WorkflowHandle) => Promise<T>): Promise<T> {
  const connection = await Connection.connect(await ownersConnection(cluster.stateDir));
  return work(new Client({ connection }).workflow.getHandle(cluster.lab.name)).finally(() => connection.close());
}

/** The text of the latest run's report. */
export async function reportText(cluster: TestCluster): Promise<string> {
  const page = join(cluster.directory, 'report.html');
  await cluster.json('report', '--out', page);
  return readFileSync(page, 'utf8').replace(/&#(\w+);/g, (_, code) => String.fromCharCode(Number(`0${code}`)));
}

/** The run's own output, `status`, `history` and the report all call it unfinished, and name this command. */
export async function expectUnfinished(cluster: TestCluster, output: string, what: string, command: string) {
  const [status, history, report] = await Promise.all([
    cluster.run('status', '--json'),
    cluster.run('history', '--json'),
    reportText(cluster),
  ]);
  for (const text of [output, status.output, history.output, report]) {
    expect(text).toMatch(new RegExp(`The ${what}.* is unfinished`));
    expect(/Finish it with: ([^\n<]*)/.exec(text)?.[1]).toBe(command);
    expect(text).not.toMatch(/is healthy|, healthy/);
  }
  expect(output).toMatch(/Outcome of run \d+: unfinished/);
  expect(report).toContain('class="state unfinished"');
  const run = { outcome: 'unfinished' };
  expect(JSON.parse(status.stdout)).toMatchObject({ healthy: false, unfinished: { what, command }, lastRun: run });
  expect(JSON.parse(history.stdout).runs.at(-1)).toMatchObject(run);
}

/** Runs a command as Slipway printed it, which must succeed. */
export async function runAsNamed(cluster: TestCluster, command: string, ...more: string[]): Promise<void> {
  const words = (parse(command) as string[]).slice(1);
  const { code, output } = await new Command([...words, '--yes', ...more], cluster.env).ended;
  if (code !== 0) throw new Error(`${command} exited ${code}:\n${output}`);
}
