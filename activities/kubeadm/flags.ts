/** A daemon's flags. Each is taken out as it is dealt with, so that what remains is what nothing has mapped. */
export class FlagSet {
  readonly #values = new Map<string, string[]>();

  /** As Kubernetes' programs read them: with one dash or two, and with the value after `=` or in the next word. */
  constructor(words: string[]) {
    for (const [index, word] of words.entries()) {
      const [, name, value] = /^--?([a-z][\w.-]*)(?:=([^]*))?$/i.exec(word) ?? [];
      if (!name) continue;
      const next = words[index + 1];
      const key = name.replaceAll('_', '-');
      this.#values.set(key, [...this.all(key), value ?? (next === undefined || next.startsWith('-') ? 'true' : next)]);
    }
  }

  all(name: string): string[] {
    return this.#values.get(name) ?? [];
  }

  get(name: string): string | undefined {
    return this.all(name).at(-1);
  }

  take(name: string): string | undefined {
    return this.takeAll(name).at(-1);
  }

  takeAll(name: string): string[] {
    const values = this.all(name);
    this.#values.delete(name);
    return values;
  }

  /** For a flag whose values have commas between them. */
  takeList(name: string): string[] {
    return this.takeAll(name).flatMap((value) => value.split(',').filter(Boolean));
  }

  takeNumber(name: string): number | undefined {
    const value = this.take(name);
    return value === undefined ? undefined : Number(value);
  }

  takeSwitch(name: string): boolean | undefined {
    const value = this.take(name);
    return value === undefined ? undefined : /^(1|t|true)$/i.test(value);
  }

  /** Takes it out if it has this value. */
  dropIf(name: string, value: string): void {
    if (this.get(name) === value) this.#values.delete(name);
  }

  set(name: string, values: string[]): void {
    this.#values.set(name, values);
  }

  get entries(): [name: string, values: string[]][] {
    return [...this.#values];
  }

  /** Those that `ours` lacks or has otherwise, as `extraArgs` has them. Gates that both have add up. */
  beyond(ours: FlagSet): Record<string, string | string[]> {
    const differing = this.entries.flatMap(([name, values]): [string, string | string[]][] => {
      const gates = name === 'feature-gates' && [...ours.all(name), ...values].flatMap((each) => each.split(','));
      const wanted = gates ? [[...new Set(gates)].join(',')] : values;
      return wanted.join('\0') === ours.all(name).join('\0')
        ? []
        : [[name, wanted.length > 1 ? wanted : wanted.join()]];
    });
    return Object.fromEntries(differing);
  }
}
