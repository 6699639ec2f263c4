// What all files of the fault matrix share: the seed, one lab for a file's tests, and the count of cases.
import { createHash } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { afterAll, expect, test } from '@jest/globals';
import { LONG } from './cluster.js';

export const SEED = Number(process.env.SLIPWAY_SEED ?? 1);

/** They hang on the seed and the case alone, so a case that is run by itself strikes as it does among the others. */
export const diceFor = (...key: unknown[]): Buffer =>
  createHash('sha256')
    .update(JSON.stringify([SEED, ...key]))
    .digest();

/** Defines the tests of one file. They share a lab, which the first that runs starts. */
export class Cases<Rig extends { down(): Promise<void> }> {
  private readonly tally = { run: 0, survived: 0 };
  private rig: Rig | undefined;
  /** The last test came to its end, so the hosts are as it says. */
  private trusted = false;

  constructor(
    private readonly labName: string,
    private readonly up: (name: string) => Promise<Rig>,
    private readonly prepare: (rig: Rig) => Promise<void>,
  ) {
    afterAll(async () => {
      const { run, survived } = this.tally;
      const totals = process.env.SLIPWAY_FAULT_TALLY;
      if (totals) appendFileSync(totals, `${run} ${survived}\n`);
      else process.stdout.write(`Faults with seed ${SEED}: ${run} cases run, ${survived} survived\n`);
      await this.rig?.down();
    }, LONG);
  }

  /**
   * A body that throws may leave anything behind, an open run included, so the next test gets a new lab and engine. One
   * that could go on in spite of what was wrong gives that instead, and fails without the cost.
   */
  define(name: string, cases: number, body: (rig: Rig) => Promise<string[]> | Promise<void>, timeout = LONG): void {
    test(
      name,
      async () => {
        this.tally.run += cases;
        const wasTrusted = this.trusted;
        this.trusted = false;
        if (!this.rig || !wasTrusted) {
          await this.rig?.down();
          this.rig = await this.up(`${this.labName}-${SEED}`);
          await this.prepare(this.rig);
        }
        const wrongs = (await body(this.rig)) ?? [];
        this.trusted = true;
        expect(wrongs).toEqual([]);
        this.tally.survived += cases;
      },
      timeout,
    );
  }
}
