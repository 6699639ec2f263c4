// How programs reach the hosts, judged by the bytes that a relay counts on the way to each.
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { binaryPath } from '../../render/paths.js';
import { LONG, TestCluster } from '../support/cluster.js';
import { slowLink } from '../../bench/slow-link.js';

jest.setTimeout(LONG);

const MIB = 2 ** 20;
const KUBELET = binaryPath('kubernetes', '1.34.3', 'kubelet');
/** Sends zeros without end in place of the files. */
const LIAR = '#!/bin/sh\ncase $* in *:10261*) exec </dev/zero ;; esac\nexec /usr/bin/socat "$@"';

let cluster: TestCluster;
let link: Awaited<ReturnType<typeof slowLink>>;

/** Applies the file, and gives the MiB that went to each host over SSH. */
async function sentBy(...args: string[]) {
  const before = { ...link.sent };
  await cluster.apply(...args);
  const sent = cluster.lab.hosts.map(({ name, address }) => [
    name,
    (link.sent[address]! - (before[address] ?? 0)) / MIB,
  ]);
  const digests = await Promise.all(sent.map(([name]) => cluster.sh(name as string, `sha256sum <${KUBELET}`)));
  expect(new Set(digests).size).toBe(1);
  for (const [name] of sent)
    expect(
      await cluster.sh(
        name as string,
        'ss -Hltn sport = :10261; pgrep -f LISTEN:1026[1]; ls /var/lib/slipway/stage 2>/dev/null; true',
      ),
    ).toBe('');
  return Object.fromEntries(sent) as Record<string, number>;
}

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'long-transfer', hosts: 3 });
  link = await slowLink(cluster.lab, { roundTripMs: 0 });
  cluster.edit({ hosts: link.hosts });
});
afterAll(() => {
  link?.close();
  return cluster?.down();
});

test('one host is sent the programs, compressed, and passes them on', async () => {
  const { cp1, w1, w2 } = await sentBy();
  const installed = Number(await cluster.sh('cp1', 'du -sm /opt/slipway | cut -f1'));
  expect(cp1).toBeLessThan(installed / 2);
  expect(Math.max(w1!, w2!)).toBeLessThan(2);
});

test('a host that lacks a program gets it from a control plane', async () => {
  await cluster.sh('w1', `rm ${KUBELET}`);
  expect((await sentBy()).w1).toBeLessThan(2);
});

test('so does a bare host that joins, while it installs its packages', async () => {
  await cluster.lab.wipe('w2');
  // No host keeps the image archives, so those are sent: 18 MiB, where all that a worker node needs is 90.
  expect((await sentBy()).w2).toBeLessThan(25);
});

test.each([
  ['lies', `install /dev/stdin /usr/local/bin/socat <<'END'\n${LIAR}\nEND`, 'rm /usr/local/bin/socat'],
  [
    'cannot be reached',
    'iptables -I INPUT -p tcp --dport 10261 -j DROP',
    'iptables -D INPUT -p tcp --dport 10261 -j DROP',
  ],
])('where the peer %s, the program is sent directly', async (_, harm, mend) => {
  await cluster.sh('w1', `rm ${KUBELET}`);
  await cluster.sh('cp1', harm);
  const { w1 } = await sentBy().finally(() => cluster.sh('cp1', mend));
  expect(w1).toBeGreaterThan(10);
});
