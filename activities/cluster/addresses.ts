// Finds the node addresses that the cluster file leaves out.
import ipaddr from 'ipaddr.js';
import { httpsUrl, isIPv6 } from '../../render/addresses.js';
import type { ClusterSpec, HostSpec } from '../../schemas/cluster/index.js';
import { isDualStack, rangesIn } from '../../schemas/cluster/ip.js';
import { SlipwayError } from '../../schemas/failure.js';
import { literalNodeAddress, type Problem, type Target } from '../../schemas/protocol/scope.js';
import type { Member } from '../../schemas/stored/record.js';
import type { Context } from '../context.js';
import { read, runScript, script } from '../remote/script.js';
import type { ClusterState } from '../store/state.js';

const READ_ADDRESSES = script('read-addresses');
const ASK_ADDRESS = script('ask-address');

function refuse(message: string): never {
  throw new SlipwayError(message, { check: 'safeguards' });
}

/** A host that has only a name is known to other nodes by the address on which SSH reached it. */
async function sshAddressOf(context: Context, spec: ClusterSpec, host: HostSpec): Promise<string> {
  const remote = await context.tools.connect(spec, host);
  const localAddress = (await remote.localAddress()) ?? '';
  const address = ipaddr.isValid(localAddress) ? ipaddr.process(localAddress) : undefined;
  const [range] = rangesIn(spec.network.podCidr);
  if (!address || address.range() === 'loopback' || isIPv6(address.toString()) !== isIPv6(range)) {
    refuse(`SSH reaches it at "${localAddress}", which other nodes cannot use. Give it a nodeAddress.`);
  }
  return address.toString();
}

/** The one lasting address of the other family on the interface that has `first`, from the lines of `ip -oneline`. */
export function secondAddressIn(listing: string[], first: string): string {
  const all = listing
    .filter((line) => !/ (temporary|deprecated|dadfailed) /.test(line))
    .map((line) => line.split(/[\s/]+/))
    .flatMap(([, device, , text = '']) =>
      ipaddr.isValid(text) ? [{ device, ip: ipaddr.parse(text).toString() }] : [],
    );
  const device = all.find(({ ip }) => ip === first)?.device;
  const found = all.filter((each) => each.device === device && isIPv6(each.ip) !== isIPv6(first)).map(({ ip }) => ip);
  const family = isIPv6(first) ? 'IPv4' : 'IPv6';
  if (found.length > 1) refuse(`it has the ${family} addresses ${found.join(', ')}. Name one as its secondAddress.`);
  return found[0] ?? refuse(`no ${family} address was found beside ${first}. Give it one, or set its secondAddress.`);
}

/** What the file does not say comes from the record, and for a new host from the host. */
export async function withAddresses(
  context: Context,
  spec: ClusterSpec,
  host: HostSpec,
  members: Member[],
): Promise<Target> {
  const known = members.find(({ name }) => name === host.name);
  const nodeAddress = literalNodeAddress(host) ?? known?.address ?? (await sshAddressOf(context, spec, host));
  if (!isDualStack(spec.network) || host.secondAddress) return { ...host, nodeAddress };
  if (known?.second && known.address === nodeAddress)
    return { ...host, nodeAddress, secondAddress: known.second.address };
  const output = await read(context, await context.tools.connect(spec, host), READ_ADDRESSES);
  return { ...host, nodeAddress, secondAddress: secondAddressIn(output.lines('addresses'), nodeAddress) };
}

/** A virtual IP that the cluster does not have yet would be taken from whichever machine has it. */
export async function takenVirtualIp(
  context: Context,
  { controlPlane }: ClusterSpec,
  state: ClusterState,
): Promise<Problem[]> {
  const { virtualIp, apiServer } = controlPlane;
  const remote = state.copies[0]?.remote;
  const recorded = [state.record?.spec, ...(state.record?.applied ?? []).map(({ spec }) => spec)];
  if (!virtualIp || !remote || recorded.some((spec) => spec?.controlPlane.virtualIp === virtualIp)) return [];
  const output = await runScript(context, remote, ASK_ADDRESS, {
    args: [virtualIp, httpsUrl(virtualIp, apiServer.port)],
  });
  const message = `controlPlane.virtualIp, ${virtualIp}, is in use on the control planes' subnet. Choose a free one.`;
  return output.values('taken').length > 0 ? [{ check: 'network', message }] : [];
}
