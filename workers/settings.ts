import type { ConnectionLike } from '@temporalio/client';
import type { ClientConnectConfig } from '@temporalio/envconfig';
import { InputError, SlipwayError } from '../schemas/failure.js';

export const STANDING_QUEUE = 'slipway';
/** An embedded worker has a queue of its own. */
export const clusterQueue = (cluster: string): string => `slipway-${cluster}`;

/** gRPC's statuses. */
const NOT_FOUND = 5;
const PERMISSION_DENIED = 7;
const UNAUTHENTICATED = 16;

/** Address, namespace, TLS and API key from Temporal's standard settings; undefined when the engine is embedded. */
export async function externalSettings(): Promise<ClientConnectConfig | undefined> {
  if (!process.env.TEMPORAL_ADDRESS) return undefined;
  const { loadClientConnectConfig } = (await import('@temporalio/envconfig')).default;
  try {
    return loadClientConnectConfig();
  } catch (error) {
    throw new InputError(
      `Cannot load Temporal's settings: ${(error as Error).message}. Check the TEMPORAL_* variables and temporal.toml.`,
    );
  }
}

/** Connecting proves neither the namespace nor the right to use it, and the SDK's later errors name no setting. */
export async function checkNamespace(
  { workflowService }: Pick<ConnectionLike, 'workflowService'>,
  { namespace = 'default', connectionOptions: { address } }: ClientConnectConfig,
): Promise<void> {
  try {
    await workflowService.describeNamespace({ namespace });
  } catch (error) {
    const { code } = error as { code?: number };
    const server = `Temporal at ${address}`;
    if (code === NOT_FOUND)
      throw new SlipwayError(`${server} has no namespace ${namespace}. Create it, or set TEMPORAL_NAMESPACE.`);
    if (code === PERMISSION_DENIED || code === UNAUTHENTICATED)
      throw new SlipwayError(`${server} refuses ${namespace}. Check TEMPORAL_NAMESPACE and TEMPORAL_API_KEY.`);
    throw unreachable(address, error);
  }
}

export function unreachable(address: string | undefined, cause: unknown): SlipwayError {
  return new SlipwayError(
    `Cannot connect to Temporal at ${address}: ${(cause as Error).message}. ` +
      'Check that it is up, and check TEMPORAL_ADDRESS, TEMPORAL_API_KEY and the TLS settings.',
    { transient: true, cause },
  );
}
