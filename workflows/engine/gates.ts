import type { AskAtGate, Call, Proposal, Verdict } from '../../policy/actions.js';
import { effectsOf } from '../../policy/effects.js';
import type { Run } from '../../policy/run.js';
import { linesOf } from '../../policy/wording.js';
import { shortDigest } from '../../schemas/digest.js';
import type { Answers, ChangeSummary } from '../../schemas/protocol/scope.js';
import type { Control } from './control.js';

const OBJECT_GATES = ['overwrite', 'deletion'] as const;

/** A gate shows a proposal's losses, so these become what that kind of gate has to ask. */
function asked(kind: (typeof OBJECT_GATES)[number], proposal: Proposal): Proposal {
  return proposal.map(([where, changes]) => {
    const { questions, losses } = changes;
    return [
      where,
      { ...changes, losses: questions?.[kind]?.lines ?? (kind === 'deletion' && !questions ? losses : []) },
    ];
  });
}

export class Gates {
  constructor(
    private readonly run: Run,
    private readonly control: Control,
  ) {}

  /** An approval stands only if the changes are still the same when it comes; otherwise the gate opens again. */
  async ask(
    { step, kind, first }: Pick<AskAtGate, 'step' | 'kind' | 'first'>,
    propose: () => Promise<Proposal>,
  ): Promise<Verdict> {
    const { input, spec } = this.run;
    const pick = (changes: ChangeSummary): string[] => (kind === 'step' ? changes.lines : changes.losses);
    const idOf = (proposal: Proposal): string =>
      `${step}-${shortDigest([kind, proposal.map(([where, { digest }]) => [where, digest])])}`;
    for (let proposal = first ?? (await propose()); ;) {
      const [id, lines] = [idOf(proposal), linesOf(proposal, pick)];
      if (lines.length === 0) return { proposal };
      if (kind !== 'step' && kind !== 'grave' && input.yes && !spec.run.approvers)
        return {
          proposal,
          decision: this.control.record(id, 'approved', { by: input.by, reason: 'approved in advance' }),
        };
      const isFinal = proposal.some(([, { questions }]) => questions?.deletion?.irreversible ?? true);
      const gate = { id, step, lines, irreversible: kind === 'grave' || (kind === 'deletion' && isFinal) };
      const decision = await this.control.decide(
        { ...gate, effects: effectsOf(this.run, gate, proposal), approvers: spec.run.approvers },
        spec.run.approvalTimeoutSeconds,
      );
      if (decision.verdict === 'rejected') return { proposal, decision };
      // A pause may last, so the changes are looked at again only after it.
      await this.control.boundary(step);
      proposal = await propose();
      if (idOf(proposal) === id) return { proposal, decision };
    }
  }

  /** One gate for what overwrites somebody else's, and one for deletions. A rollback reports what is refused by itself. */
  async askAboutObjects({ step, isStep }: Call, propose: () => Promise<Proposal>): Promise<Answers> {
    const answers = { approved: [] as string[], refused: [] as string[] };
    let latest = await propose();
    for (const kind of OBJECT_GATES) {
      const again = async (): Promise<Proposal> => asked(kind, (latest = await propose()));
      const { decision, proposal } = await this.ask({ step, kind, first: asked(kind, latest) }, again);
      const isApproved = decision?.verdict === 'approved';
      answers[isApproved ? 'approved' : 'refused'].push(
        ...proposal.flatMap(([, each]) => each.questions?.[kind]?.ids ?? []),
      );
      if (!isApproved && isStep)
        this.run.skip(proposal.flatMap(([, { losses }]) => losses.filter((line) => !line.startsWith(' '))));
    }
    return answers;
  }
}
