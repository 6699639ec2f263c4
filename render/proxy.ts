import { rangesIn } from '../schemas/cluster/ip.js';
import { escapeInFile } from './flags.js';
import { PROXY_SETTINGS } from './paths.js';
import { file, lines, type Resource } from './resource.js';
import type { HostView } from './view.js';

const LOOPBACK = ['localhost', '127.0.0.1', '::1'];

/** The environment of containerd, `ctr` and the package manager. Hosts are not listed, so a new one restarts nothing. */
export function proxySettings({ cluster: { proxy, network } }: HostView): Resource[] {
  if (!proxy) return [];
  const own = [...rangesIn(network.podCidr), ...rangesIn(network.serviceCidr), '.svc', `.${network.dnsDomain}`];
  const settings = {
    http_proxy: proxy.http,
    https_proxy: proxy.https ?? proxy.http,
    no_proxy: [...new Set([...LOOPBACK, ...own, ...proxy.noProxy])].join(','),
  };
  // apt reads only lower case, and Go prefers upper case, which the host may have set otherwise.
  const assignments = Object.entries(settings).flatMap(([name, value]) =>
    value === undefined ? [] : [name, name.toUpperCase()].map((each) => `${each}="${escapeInFile(value)}"`),
  );
  return [file(PROXY_SETTINGS, lines(...assignments))];
}
