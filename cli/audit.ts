import { readAudit } from '../client/audit.js';
import { linesOfFindings } from '../policy/wording.js';
import type { Action } from './command.js';

const NOT_PASSED = 3;

export const audit: Action = async ({ spec }, _, out) => {
  const found = await readAudit(spec);
  const { benchmark, controls, unchecked, passed } = found;
  for (const { id, title, result, failures } of controls) {
    out.tell(
      result === 'fail' ? 'red' : undefined,
      `${{ pass: 'pass', fail: 'FAIL', 'not applicable': 'n/a ' }[result]}  ${id.padEnd(6)}  ${title}`,
    );
    const lines = linesOfFindings(failures.map(({ host, found: message }) => ({ host, message })));
    out.tell(undefined, ...lines.map((line) => `              ${line}`));
  }
  const count = (wanted: string): number => controls.filter(({ result }) => result === wanted).length;
  out.warn(unchecked.map(({ error }) => error));
  out.tell(
    passed ? 'green' : 'red',
    `${spec.name} passes ${count('pass')} of the ${count('pass') + count('fail')} scored controls of the ${benchmark} that apply to it.`,
  );
  out.result({ cluster: spec.name, ...found });
  return passed ? 0 : NOT_PASSED;
};
