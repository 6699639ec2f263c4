// Hosts as operators have them, and what a test can see of them without Slipway.
import { expect } from '@jest/globals';
import { eventually, type TestCluster } from './cluster.js';
import { workloadOf } from './exercise.js';

export const install = (...packages: string[]) =>
  `apt-get -qq update && DEBIAN_FRONTEND=noninteractive apt-get -qqy install --no-install-recommends ${packages.join(' ')} >/dev/null`;

/** Each lets in SSH, and nothing else. */
export const FIREWALLS = {
  ufw: `${install('ufw')} && ufw logging off && ufw allow 22/tcp && ufw --force enable`,
  firewalld: `${install('firewalld')} && systemctl enable --now firewalld && firewall-cmd --state`,
  iptables: `${install('iptables')}
    iptables -A INPUT -i lo -j ACCEPT
    iptables -A INPUT -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT
    iptables -A INPUT -p tcp --dport 22 -j ACCEPT
    iptables -A INPUT -j REJECT
    iptables -A FORWARD -j REJECT`,
  nftables: `${install('nftables')} && nft 'table inet own {
    chain in { type filter hook input priority 0; policy drop; iif lo accept; ct state established,related accept; tcp dport 22 accept; }
    chain through { type filter hook forward priority 0; policy drop; }
  }'`,
};

/** Every rule and route of a host, less counters and the tables that hold none. */
export const networkState = (cluster: TestCluster, host: string) =>
  cluster.sh(
    host,
    `{ iptables-save; ip6tables-save; } 2>/dev/null | grep -v '^[#*]\\|^COMMIT\\|^:[A-Z]* ACCEPT' | sed 's/ \\[[0-9:]*\\]$//'
    nft --stateless list table inet own 2>/dev/null; firewall-cmd --get-policies 2>/dev/null
    ip route; ip -4 -oneline address show scope global | cut -d ' ' -f 2-7; true`,
  );

export async function isOpen(cluster: TestCluster, from: string, to: string, port: number): Promise<boolean> {
  const dial = `timeout 2 bash -c ': </dev/tcp/${cluster.lab.host(to).address}/${port}'`;
  return (await cluster.lab.exec(from, dial)).code === 0;
}

/** Puts a pod on each node that serves a megabyte, which takes packets of the full size. */
export async function deployBulk(cluster: TestCluster): Promise<void> {
  const script = 'head -c 1000000 /dev/urandom >/dev/shm/bulk; exec httpd -f -p 8080 -h /dev/shm';
  await cluster.kubectl('apply -f -', JSON.stringify(workloadOf('DaemonSet', 'bulk', { script })));
  await cluster.kubectl('create service clusterip bulk --tcp 8080');
  await cluster.kubectl('rollout status daemonset/bulk --timeout 900s');
}

/** Each of those pods fetches it from every one of them, and from their Service by its name. */
export async function expectBulkToFlow(cluster: TestCluster, seconds = 60): Promise<void> {
  const column = async (path: string) =>
    (await cluster.kubectl(`get pods -l app=bulk -o jsonpath={.items[*]${path}}`)).split(' ');
  const sizes = async () => {
    const [pods, addresses] = await Promise.all([column('.metadata.name'), column('.status.podIP')]);
    const script = [...addresses, 'bulk'].map((each) => `timeout 20 wget -qO- ${each}:8080/bulk | wc -c`).join('; ');
    const said = await Promise.all(pods.map((pod) => cluster.kubectl(`exec ${pod} -- sh -c '${script}'`)));
    expect(pods).toHaveLength((cluster.spec.hosts as object[]).length);
    expect(said.flatMap((each) => each.split('\n'))).toEqual(Array(pods.length * (pods.length + 1)).fill('1000000'));
    return true;
  };
  await eventually('a megabyte between all pods', sizes, seconds);
}

/** What pods leave on a host: processes, containerd's records, mounts and network namespaces. */
export const leftByPods = (cluster: TestCluster, host: string) =>
  cluster.sh(
    host,
    `pgrep -af '[s]him.* k8s.io'; ip netns; findmnt -rn -o TARGET | grep 'k8s.io\\|cri/\\|kubelet/'
    for kind in sandboxes containers; do ctr -n k8s.io $kind list 2>/dev/null | sed 1d; done; true`,
  );
