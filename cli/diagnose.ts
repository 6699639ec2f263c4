import { quote } from 'shell-quote';
import { diagnoseCluster, type Finding } from '../client/diagnose.js';
import type { Action } from './command.js';
import { counted } from '../policy/words.js';
import { type Line } from './output.js';

function linesOf({ host, subject, problem, cause, advice, lines, follows }: Finding, path: string): Line[] {
  const unknown =
    lines.length > 0 ? 'The cause is not known. This is the last that was said:' : 'The cause is not known.';
  const where = host === undefined ? '' : `${host}: `;
  return [
    [follows ? 'yellow' : 'red', `${where}${subject} ${problem}`],
    [undefined, `  ${cause ?? unknown}`],
    ...lines.map((line): Line => ['dim', `  | ${line}`]),
    ...(advice ? [[undefined, `  ${advice.replace('FILE', () => quote([path]))}`] satisfies Line] : []),
    [undefined, ''],
  ];
}

export const diagnose: Action = async ({ spec }, flags, out) => {
  const result = await diagnoseCluster(spec, { host: flags.host, out: flags.out });
  const { findings, checked, warnings, archive } = result;
  out.result(result);
  // With --json the text goes to stdout alone, since stderr is apt to be logged.
  for (const finding of flags.json ? [] : findings) {
    if (finding === findings.find(({ follows }) => follows))
      out.tell('bold', 'These may only follow from the above:', '');
    for (const line of linesOf(finding, flags.path)) out.tell(...line);
  }
  const found = findings.length > 0 ? counted(findings.length, 'problem') : 'nothing wrong';
  const objects = checked.objects
    ? `, ${counted(checked.objects.nodes, 'Node')} and ${counted(checked.objects.addons, 'add-on workload')}`
    : '';
  out.say(`Found ${found} in ${spec.name}, having read ${counted(checked.hosts.length, 'host')}${objects}.`);
  out.warn(warnings);
  if (archive) out.say(`Wrote ${archive}. It names your hosts and their addresses, so look at it before you share it.`);
};
