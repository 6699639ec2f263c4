// Jest's global setup for the fault matrix. Each file adds its counts to one list, whichever worker runs it.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import process from 'node:process';

export default function setUp() {
  const directory = mkdtempSync(join(tmpdir(), 'slipway-tally-'));
  const file = (process.env.SLIPWAY_FAULT_TALLY = join(directory, 'counts'));
  writeFileSync(file, '');
  process.once('exit', () => {
    const counts = [...readFileSync(file, 'utf8').matchAll(/(\d+) (\d+)/g)];
    const [run, survived] = [1, 2].map((column) => counts.reduce((sum, row) => sum + Number(row[column]), 0));
    process.stdout.write(`Faults with seed ${process.env.SLIPWAY_SEED ?? 1}: ${run} cases run, ${survived} survived\n`);
    rmSync(directory, { recursive: true });
  });
}
