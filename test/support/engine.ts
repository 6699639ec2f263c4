import type { ConnectionOptions } from '@temporalio/client';
import { Attachment } from '../../workers/embedded/attachment.js';
import { connectionOptions } from '../../workers/embedded/protocol.js';

/** How the owner of a state directory connects to its engine. */
export async function ownersConnection(stateDir: string): Promise<ConnectionOptions> {
  const attachment = new Attachment(stateDir, () => ({ type: 'attach' }));
  return connectionOptions(await attachment.ensure().finally(() => attachment.close()));
}
