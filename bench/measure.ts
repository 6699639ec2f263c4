import { watchCpu, type CpuUse } from './cpu.js';

/** What every case reports. Each sample is in seconds, under the name of what was timed. */
export interface Result {
  target: string;
  samples: Record<string, number[]>;
  medians: Record<string, number>;
  /** Of Slipway's last sample: the seconds in each step. */
  profiles: Record<string, Record<string, number>>;
  /** The medians of the processor time that each side took. */
  cpuSeconds: Record<string, CpuUse>;
  ratio?: number;
  met: boolean;
  /** What else the case measures. */
  figures?: Record<string, unknown>;
}

export const rounded = (value: number): number => Math.round(value * 1000) / 1000;

function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const [low = NaN, high = NaN] = [sorted[(sorted.length - 1) >> 1], sorted[sorted.length >> 1]];
  return rounded((low + high) / 2);
}

export class Samples {
  readonly profiles: Result['profiles'] = {};
  private readonly used: Record<string, CpuUse[]> = {};
  private readonly taken: Record<string, number[]> = {};

  async time<T>(name: string, work: () => Promise<T>): Promise<T> {
    const cpuUse = watchCpu();
    const began = performance.now();
    const result = await work();
    const seconds = rounded((performance.now() - began) / 1000);
    console.error(`  ${name}: ${seconds} s`);
    (this.taken[name] ??= []).push(seconds);
    (this.used[name] ??= []).push(cpuUse());
    return result;
  }

  median(name: string): number {
    return median(this.taken[name] ?? []);
  }

  ratio(name: string, beside: string): number {
    return rounded(this.median(name) / this.median(beside));
  }

  get table(): Pick<Result, 'samples' | 'medians' | 'profiles' | 'cpuSeconds'> {
    const medians = Object.keys(this.taken).map((name): [string, number] => [name, this.median(name)]);
    const cpu = Object.entries(this.used).map(([name, uses]): [string, CpuUse] => {
      const of = (kind: keyof CpuUse): number => median(uses.map((use) => use[kind]));
      return [name, { all: of('all'), daemons: of('daemons'), node: of('node'), temporal: of('temporal') }];
    });
    const { taken: samples, profiles } = this;
    return { samples, medians: Object.fromEntries(medians), profiles, cpuSeconds: Object.fromEntries(cpu) };
  }
}

/** Runs each side in turn, `rounds` times. Every other round goes backwards, so that no side always follows another. */
export async function alternate(rounds: number, sides: (() => Promise<unknown>)[]): Promise<void> {
  for (let round = 0; round < rounds; round++) {
    for (const side of round % 2 === 0 ? sides : sides.toReversed()) await side();
  }
}
