// The gates of changes to objects: one for what overwrites somebody else's, and one for deletions.
import type { Answers, ObjectOutcome } from '../schemas/protocol/scope.js';
import type { Proposal, Session } from './session.js';

const KINDS = ['overwrite', 'deletion'] as const;

/** A gate shows a proposal's losses, so these become what that kind of gate has to ask. */
function asked(kind: (typeof KINDS)[number], proposal: Proposal): Proposal {
  return proposal.map(([where, changes]) => {
    const { questions, losses } = changes;
    return [
      where,
      { ...changes, losses: questions?.[kind]?.lines ?? (kind === 'deletion' && !questions ? losses : []) },
    ];
  });
}

export interface Asking {
  step: string;
  propose: () => Promise<Proposal>;
  /** False if there is no sign yet of anything to ask. */
  asks: boolean;
  /** Hears of the changes that a gate refused. */
  onRefusal?: (headlines: string[]) => void;
}

async function ask(session: Session, { step, propose, onRefusal }: Asking): Promise<Answers> {
  const answers = { approved: [] as string[], refused: [] as string[] };
  let latest = await propose();
  for (const kind of KINDS) {
    const again = async (): Promise<Proposal> => asked(kind, (latest = await propose()));
    const { decision, proposal } = await session.gate(step, kind, again, asked(kind, latest));
    const isApproved = decision?.verdict === 'approved';
    answers[isApproved ? 'approved' : 'refused'].push(
      ...proposal.flatMap(([, each]) => each.questions?.[kind]?.ids ?? []),
    );
    if (!isApproved) onRefusal?.(proposal.flatMap(([, { losses }]) => losses.filter((line) => !line.startsWith(' '))));
  }
  return answers;
}

/** Does the work with the gates' answers, and asks again if it meets a change that they did not cover. */
export async function withAnswers(
  session: Session,
  asking: Asking,
  work: (answers: Answers) => Promise<ObjectOutcome>,
): Promise<ObjectOutcome> {
  for (let { asks } = asking; ; asks = true) {
    const outcome = await work(asks ? await ask(session, asking) : { approved: [] });
    if (!outcome.unasked) return outcome;
  }
}
