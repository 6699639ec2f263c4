import { randomUUID } from 'node:crypto';
import { Tools, type Context } from './context.js';
import { toMessage, asSlipwayError } from './problems.js';

/** Does work in this process, with the caller's own credentials and no workflow: its results enter no history. */
export async function directly<T>(work: (context: Context) => Promise<T>): Promise<T> {
  const tools = new Tools('all');
  const context: Context = {
    tools,
    runId: randomUUID(),
    // There are no retries, so this is the last attempt.
    attempt: Infinity,
    note: () => undefined,
    withheld: [],
    hasEnded: () => Promise.resolve(false),
  };
  try {
    return await work(context);
  } catch (thrown) {
    const error = asSlipwayError(thrown);
    error.message = tools.redactor.text(toMessage(context, error));
    throw error;
  } finally {
    await tools.close();
  }
}
