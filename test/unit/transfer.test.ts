import { setImmediate as turn } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { Swarm, type Peer } from '../../activities/transfer/swarm.js';

const FILES = { cp: ['kubelet', 'kube-proxy', 'etcd'], w: ['kubelet', 'kube-proxy'] };

const fleet = (count: number, subnetOf: (index: number) => number = () => 0): Peer[] =>
  Array.from({ length: count }, (_, index) => ({
    name: `h${index}`,
    address: `10.0.${subnetOf(index)}.${index}`,
    has: new Set(),
    needs: new Set(index < 3 ? FILES.cp : FILES.w),
  }));

async function fill(hosts: Peer[], reaches: (from: Peer, to: Peer) => boolean, concurrency = 25, dead: string[] = []) {
  const [sent, giving] = [[] as string[], new Set<Peer>()];
  let [failures, misuses] = [0, 0];
  await new Swarm(hosts, {
    async send(to, file) {
      await turn();
      if (dead.includes(to.name)) throw new Error('it does not answer');
      sent.push(file);
    },
    async pass(from, to, files) {
      if (giving.has(from) || !files.every((file) => from.has.has(file))) misuses++;
      giving.add(from);
      await turn();
      giving.delete(from);
      return reaches(from, to) && !dead.includes(to.name) ? files : (failures++, []);
    },
  }).fill(concurrency);
  expect(misuses).toBe(0);
  return { sent: sent.sort(), failures, lacking: hosts.filter(({ needs }) => needs.size > 0).map(({ name }) => name) };
}

test.each([2, 10, 200])('each file is sent once for %d hosts', async (count) => {
  expect(await fill(fleet(count), () => true)).toEqual({ sent: FILES.cp.toSorted(), failures: 0, lacking: [] });
});

test('hosts that cannot reach each other soon stop trying', async () => {
  const { sent, failures, lacking } = await fill(fleet(200), () => false);
  expect([sent.length, lacking]).toEqual([403, []]);
  expect(failures).toBeLessThan(25);
});

test('of two sites, each is sent a few copies', async () => {
  const siteOf = ({ address }: Peer) => address.split('.')[2];
  const { sent, lacking } = await fill(
    fleet(100, (index) => Number(index >= 50)),
    (a, b) => siteOf(a) === siteOf(b),
    5,
  );
  expect(lacking).toEqual([]);
  expect(sent.length).toBeLessThan(20);
});

test('whichever peers lie and whichever hosts are dead, all the others get their files', async () => {
  const some = fc.uniqueArray(fc.nat(11).map((index) => `h${index}`));
  await fc.assert(
    fc.asyncProperty(some, some, fc.integer({ min: 1, max: 12 }), async (liars, dead, concurrency) => {
      const { lacking } = await fill(fleet(12), ({ name }) => !liars.includes(name), concurrency, dead);
      expect(lacking.toSorted()).toEqual(dead.toSorted());
    }),
    { seed: 18, numRuns: 100 },
  );
});
