import { describeCommand, readOutputOf, type CommandOutput } from '../client/logs.js';
import type { ClusterFile } from '../config/index.js';
import type { Progress } from '../schemas/protocol/run.js';
import type { Printer } from './output.js';

/** Shows what a `maintain` command printed on each host, which it reads over SSH as the run goes. */
export class CommandOutputs {
  private readonly found: CommandOutput[] = [];
  /** By host: its progress when it was last asked, and why it then had nothing to give. */
  private readonly asked = new Map<string, { state: string; why?: string }>();
  private progress: Progress | undefined;
  private reading: Promise<void> | undefined;
  private shown = 0;

  constructor(
    private readonly file: ClusterFile,
    private readonly out: Printer,
    private readonly isJson: boolean,
  ) {}

  /** The lines that have come in since the last call. It never waits for a host. */
  take(progress = this.progress): string[] {
    this.progress = progress;
    this.reading ??= this.read(false).finally(() => (this.reading = undefined));
    return this.news();
  }

  /** Asks the remaining hosts once more, and gives all that was found. */
  async finish(): Promise<CommandOutput[]> {
    await this.reading;
    await this.read(true);
    this.out.say(...this.news());
    const unread = [...this.asked].filter(([, { why }]) => why !== undefined);
    this.out.warn(unread.map(([host, { why }]) => `${host}: the command's output is not shown: ${why}`));
    return this.found;
  }

  private news(): string[] {
    const outputs = this.found.slice(this.shown);
    this.shown = this.found.length;
    // With --json the text goes to stdout alone, since stderr is apt to be logged.
    return (this.isJson ? [] : outputs).flatMap((each) => [
      this.out.paint('bold', `${each.host}: ${describeCommand(each)}`),
      ...(each.text ? [each.text.replace(/^/gm, '  | ')] : []),
    ]);
  }

  private async read(isLast: boolean): Promise<void> {
    const { steps = [], number = 0 } = this.progress ?? {};
    const stateOf = (step: string, host: string): string => steps.find(({ name }) => name === step)?.hosts[host] ?? '';
    const due = this.file.spec.hosts.filter(({ name }) => {
      const state = `${stateOf('command', name)} ${stateOf('reboot', name)}`;
      if (!/^(done|failed)/.test(state) || this.found.some(({ host }) => host === name)) return false;
      // A host that was rebooting is asked again once it has moved on.
      if (!isLast && (state.endsWith('running') || this.asked.get(name)?.state === state)) return false;
      this.asked.set(name, { state });
      return true;
    });
    if (due.length === 0) return;
    const { outputs, unread } = await readOutputOf(this.file.spec, due, number);
    this.found.push(...outputs);
    for (const [host, why] of unread) this.asked.set(host, { state: this.asked.get(host)?.state ?? '', why });
  }
}
