import { isIP } from 'node:net';

const MAX_NOISE = 4_096;

/** What login.sh says. */
export interface Login {
  isRoot: boolean;
  /** The host's own, on this connection. */
  address: string | undefined;
}

/** One output stream of frame.sh: keeps what lies between the marks. */
export class FramedOutput {
  /** Set by the first mark. */
  processGroup: string | undefined;
  /** Set by the last mark. */
  status: number | undefined;
  login: Login | undefined;
  text = '';
  private before = '';
  private partialLine = '';
  private readonly markPattern: RegExp;
  private readonly loginPattern: RegExp;

  constructor(
    mark: string,
    private readonly onLine?: (line: string) => void,
  ) {
    this.markPattern = new RegExp(`<${mark} (begin|end) (\\d+)>$`);
    this.loginPattern = new RegExp(`<${mark} login (\\d+) (.*)>$`);
  }

  /** The end of what came before the first mark: the login's output, and sudo's. */
  get noise(): string {
    return this.processGroup === undefined ? this.before + this.partialLine : this.before;
  }

  push(chunk: string): void {
    const [first = '', ...rest] = chunk.split('\n');
    this.partialLine += first;
    for (const next of rest) {
      this.takeLine(this.partialLine);
      this.partialLine = next;
    }
  }

  /** A mark ends its line but need not start it, since what came before may lack a newline. */
  private takeLine(line: string): void {
    if (this.status !== undefined) return;
    const mark = this.markPattern.exec(line);
    if (this.processGroup === undefined) {
      const [, uid, connection = ''] = this.loginPattern.exec(line) ?? [];
      const [, , address = ''] = connection.split(' ');
      if (uid !== undefined) this.login = { isRoot: uid === '0', address: isIP(address) ? address : undefined };
      else if (mark) this.processGroup = mark[2];
      else this.before = `${this.before}${line}\n`.slice(-MAX_NOISE);
    } else if (mark) {
      const unfinished = line.slice(0, mark.index);
      this.text += unfinished;
      if (unfinished !== '') this.onLine?.(unfinished);
      this.status = Number(mark[2]);
    } else {
      this.text += `${line}\n`;
      this.onLine?.(line);
    }
  }
}
