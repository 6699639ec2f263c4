// One change to a cluster, carried through its faults by the commands that Slipway names. What Slipway says after each
// run is held against what is true.
import { isDeepStrictEqual } from 'node:util';
import { parse } from 'shell-quote';
import { eventually } from './cluster.js';
import { snapshotOf } from './faults.js';
import { Attempt, type Obstacles } from './faults-attempt.js';
import { type Blow, describeBlow, FAILING, isPassing } from './faults-draw.js';
import type { Facts, Site } from './faults-site.js';
import { reportText } from './unfinished.js';

export interface Change {
  /** The command and its options, without the file. */
  command: string[];
  /** The edit of the cluster file that asks for it. */
  edit?: Record<string, unknown>;
  /** Facts of its own, beside the site's. */
  look?: () => Promise<Facts>;
  /** The facts at its start, where they are not those of the file. */
  found?: Facts;
  /** The facts at its end, where they are not those of the file. */
  wanted?: Facts;
  /** What Slipway must call it when it has stopped partway. */
  unfinished?: string;
  /** `slipway rollback` may not get back to its start. */
  hasCommitPoints?: true;
  /** After the last fault, the operator puts the old file back and applies that. */
  retreats?: true;
  obstacles?: Obstacles;
  /** The scratch files that are there now. Only a run that loses its Temporal worker or its link may leave any. */
  scratch?: () => Promise<string[]>;
}

interface Summary {
  number?: number;
  changed?: boolean;
  outcome?: string;
  rollback?: { kept?: boolean };
  unfinished?: { what: string; command: string };
}

interface Status {
  built: boolean;
  healthy: boolean;
  unfinished?: Summary['unfinished'];
  lastRun?: { number: number; outcome: string };
}

/** A daemon that lost its lease in an outage of the API server may exit just after the outage has ended. */
const SETTLING_SECONDS = 15;
/** A run need not wait for a host whose power was cut after its turn. */
const BOOTING_SECONDS = 120;
/** For what a terminated proof has left to go by itself. */
const SWEEP_SECONDS = 360;
const ADVICE = /with: (slipway (?!watch|resume|cancel)[^\n"]*)|run slipway (rollback) to undo/;

const wordsOf = (line: string): string[] => (parse(line) as string[]).slice(1);

function differences(found: Facts, expected: Facts, keys = Object.keys(expected)): string[] {
  return keys.flatMap((key) =>
    found[key] === expected[key] ? [] : `${key} is "${found[key]}", not "${expected[key]}"`,
  );
}

export class Course {
  private readonly wrongs: string[] = [];
  private readonly began = Date.now();
  private occasion = '';
  private before: Facts = {};
  private wanted: Facts = {};
  /** How the files and objects were, for as long as every run has been undone whole. */
  private pristine: string[] | undefined;
  /** The same before the last run, which is what `slipway rollback` goes back to. */
  private beforeLastRun: string[] | undefined;
  private patience = SETTLING_SECONDS;
  private orphans: string[] = [];

  constructor(
    private readonly site: Site,
    private readonly change: Change,
  ) {}

  /** Gives all that Slipway said or did wrong on the way. It throws if the change cannot be brought to its end. */
  async run(blows: Blow[]): Promise<string[]> {
    const { site, change } = this;
    this.before = { ...(await change.look?.()), ...site.factsOfFile(), ...change.found };
    const amiss = await this.awaitFacts(this.before);
    if (amiss.length > 0) throw new Error(`The cluster is not whole to begin with: ${amiss.join('; ')}`);
    this.pristine = await snapshotOf(site.cluster);
    const takeBackEdit = site.cluster.edit(change.edit ?? {});
    this.wanted = { ...site.factsOfFile(), ...change.wanted };

    const pending = [...blows];
    // A run that no fault stops ends the course, or is the rollback after which it begins again.
    for (let words: string[] | undefined = this.ownCommand, left = 2 * blows.length + 1; words; left--) {
      if (left === 0) this.giveUp('the commands that it names never end');
      words = await this.attempt(words, pending);
      if (!words || !change.retreats || pending.length > 0 || this.wanted === this.before) continue;
      takeBackEdit();
      [this.wanted, words] = [this.before, this.ownCommand];
    }
    this.occasion = 'at the end';
    for (const blow of pending) this.wrong(`no run came to ${describeBlow(blow)}`);
    await eventually('a sweep', async () => (await site.proofObjects()).length === 0, SWEEP_SECONDS);
    return this.wrongs;
  }

  private get ownCommand(): string[] {
    const [name, ...options] = this.change.command;
    return [name!, this.site.cluster.file, ...options];
  }

  private note(line: string): void {
    if (process.env.SLIPWAY_TEST_VERBOSE)
      process.stderr.write(`FAULTS ${Math.round((Date.now() - this.began) / 1000)} s, ${this.occasion}: ${line}\n`);
  }

  private wrong(...lines: string[]): void {
    for (const line of lines) this.note(`WRONG: ${line}`);
    this.wrongs.push(...lines.map((line) => `${this.occasion}: ${line}`));
  }

  private giveUp(why: string): never {
    this.wrong(why);
    throw new Error(this.wrongs.join('\n'));
  }

  private async facts(): Promise<Facts> {
    return Object.assign({}, ...(await Promise.all([this.site.facts(), this.change.look?.()])));
  }

  /** Gives what still differs from the nearest of the states. */
  private async awaitFacts(state: Facts, other = state, keys = Object.keys(state)): Promise<string[]> {
    for (const deadline = Date.now() + this.patience * 1000; ;) {
      const facts = await this.facts();
      const [nearest] = [state, other]
        .map((each) => differences(facts, each, keys))
        .sort((a, b) => a.length - b.length);
      if (nearest!.length === 0 || Date.now() > deadline) return nearest!;
    }
  }

  /** The facts that say which hosts make up the cluster, and what runs on them. */
  private get shape(): string[] {
    return [...this.site.hosts, 'nodes', 'etcd'];
  }

  /** Runs one command, judges it, and gives the next, unless the change is done. */
  private async attempt(words: string[], pending: Blow[]): Promise<string[] | undefined> {
    const { site, change } = this;
    const isWayBack = words[0] === 'rollback' && change.command[0] !== 'rollback';
    const attempt = new Attempt(site, isWayBack ? [] : pending, change.obstacles);
    const { code, stdout, output } = await attempt.run(words);
    this.occasion = `${words[0]} with ${attempt.struck.map(describeBlow).join(', ') || 'no fault'}`;
    const summary: Summary = JSON.parse(stdout || '{}');
    const { outcome } = summary;
    this.note(`${outcome}`);
    this.patience = attempt.struck.some(({ fault }) => fault === 'reboot the host')
      ? BOOTING_SECONDS
      : SETTLING_SECONDS;
    const stops = attempt.struck.filter((blow) => !isPassing(blow.fault) && !attempt.paused.includes(blow));
    if (stops.length === 0 && outcome !== 'succeeded') this.giveUp(`it ended as ${outcome}:\n${output.slice(-2000)}`);
    if ((code === 0) !== (outcome === 'succeeded')) this.wrong(`it exited ${code} as ${outcome}`);
    for (const blow of attempt.struck.filter(({ fault }) => fault === FAILING))
      if (attempt.paused.includes(blow) !== !!blow.pauses) this.wrong(blow.pauses ? 'it did not pause' : 'it paused');

    await this.checkLeftovers(attempt.struck);
    await Promise.all([this.checkTexts(summary, output, attempt), this.checkStatus(summary)]);

    if (outcome === 'succeeded' && !isWayBack) return void (await this.checkConverged());
    if (isWayBack && !change.hasCommitPoints) this.pristine = this.beforeLastRun;
    if (summary.rollback?.kept && change.hasCommitPoints) this.pristine = undefined;
    this.beforeLastRun = this.pristine;
    if (outcome === 'succeeded' || outcome === 'rolled-back') await this.checkUndone();
    else if (summary.changed !== false) this.pristine = undefined;
    if (summary.unfinished) return wordsOf(summary.unfinished.command);
    if (change.unfinished) {
      const halfway = await this.awaitFacts(this.before, this.wanted, this.shape);
      if (halfway.length > 0) this.wrong(`it is called ${outcome} and not unfinished, but ${halfway.join('; ')}`);
    }
    if (outcome === 'succeeded' || outcome === 'rolled-back') return this.ownCommand;
    const [, line, name] = ADVICE.exec(output) ?? [];
    if (line) return wordsOf(line);
    if (name) return [name, site.cluster.file];
    if (summary.changed) this.wrong(`it is ${outcome}, and names no command:\n${output.slice(-500)}`);
    return words;
  }

  private async checkLeftovers(struck: Blow[]): Promise<void> {
    if (struck.some(({ fault }) => fault === 'terminate')) this.orphans = await this.site.proofObjects();
    const scratch = struck.some(({ fault }) => isPassing(fault)) ? undefined : this.change.scratch;
    const left = async () => [
      ...(await this.site.proofObjects()).filter((name) => !this.orphans.includes(name)),
      ...((await scratch?.()) ?? []),
    ];
    // An activity hears that its run has ended only with its next heartbeat.
    await eventually('tidiness', async () => (await left()).length === 0, this.patience).catch(async () =>
      this.wrong(`it left ${await left()}`),
    );
  }

  /** An unfinished run is called that wherever a person may look. */
  private async checkTexts({ unfinished, outcome }: Summary, output: string, { cancel }: Attempt): Promise<void> {
    const { cluster } = this.site;
    const textOf = async (command: string, ...args: string[]) => (await cluster.run(command, ...args)).output;
    if (!!unfinished !== (outcome === 'unfinished')) this.wrong(`it is ${outcome}, with ${JSON.stringify(unfinished)}`);
    if (!unfinished) return;
    if (unfinished.what !== this.change.unfinished) this.wrong(`it speaks of an unfinished ${unfinished.what}`);

    const [status, history, report] = await Promise.all([
      ...['status', 'history'].map((command) => textOf(command)),
      reportText(cluster),
    ]);
    const texts = { output, cancel: cancel?.output, report };
    for (const [name, text] of Object.entries({ ...texts, ...((await this.hasRecord()) && { status, history }) })) {
      if (typeof text === 'string' && !(/unfinished/i.test(text) && text.includes(unfinished.command)))
        this.wrong(`${name} does not say unfinished, with ${unfinished.command}`);
    }
  }

  private async hasRecord(): Promise<boolean> {
    return (await this.site.cluster.lab.exec('cp1', 'test -e /var/lib/slipway/record.json')).code === 0;
  }

  /** One outcome has one name everywhere, and only a whole cluster is healthy. */
  private async checkStatus({ number, outcome, unfinished }: Summary): Promise<void> {
    const { cluster } = this.site;
    const read = async (command: string) => JSON.parse((await cluster.run(command, '--json')).stdout || '{}');
    const [status, history]: [Status, { runs?: Summary[] }] = await Promise.all([read('status'), read('history')]);
    if (status.healthy && (unfinished ?? status.unfinished)) this.wrong('status says healthy of what is unfinished');
    if (status.healthy) {
      const amiss = await this.awaitFacts(this.before, this.wanted, this.shape);
      if (amiss.length > 0) this.wrong(`status says healthy, but ${amiss.join('; ')}`);
    }
    if (!(await this.hasRecord())) return;
    if (!isDeepStrictEqual(status.unfinished, unfinished))
      this.wrong(`status has ${JSON.stringify(status.unfinished)} unfinished, the run ${JSON.stringify(unfinished)}`);
    if (number === undefined) return;
    const names = { status: status.lastRun, history: history.runs?.find((run) => run.number === number) };
    for (const [place, run] of Object.entries(names))
      if (run?.outcome !== outcome) this.wrong(`the run says ${outcome}, and ${place} ${run?.outcome}`);
  }

  private async checkProven(): Promise<void> {
    const prove = async () => {
      const { code, output } = await this.site.cluster.run('status', '--prove', '--exit-code');
      if (code !== 0) throw new Error(`It exited ${code}:\n${output}`);
      return true;
    };
    await eventually('status --prove to pass', prove, this.patience).catch(({ message }) => this.wrong(message));
  }

  private async checkConverged(): Promise<void> {
    const amiss = await this.awaitFacts(this.wanted);
    if (amiss.length > 0) this.giveUp(`it succeeded, but ${amiss.join('; ')}`);
    if (!this.wanted.cp1) return;
    const [planned] = await Promise.all([this.site.cluster.planned(), this.checkProven()]);
    if (planned.length > 0) this.giveUp(`it succeeded, but the plan still has ${planned.join('; ')}`);
  }

  /** After a run that was abandoned, the next one's rollback goes back only to what that had left. */
  private async checkUndone(): Promise<void> {
    const { pristine } = this;
    if (!pristine) return;
    this.wrong(...(await this.awaitFacts(this.before)).map((line) => `it is rolled back, but ${line}`));
    const now = await snapshotOf(this.site.cluster);
    this.wrong(
      ...pristine.flatMap((line) => (now.includes(line) ? [] : `it is rolled back, but lacks ${line}`)),
      ...now.flatMap((line) => (pristine.includes(line) ? [] : `it is rolled back, but has ${line}`)),
    );
  }
}
