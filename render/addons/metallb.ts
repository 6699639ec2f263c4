import type { KubeObject } from '../object.js';
import type { Cluster } from '../view.js';
import { whenEnabled, type Source } from './addon.js';
import { splitImage } from './images.js';
import { pinnedChart } from './pinned-chart.js';
import { TOLERATE_CONTROL_PLANE } from './workload.js';

const CHART = { repository: 'https://metallb.github.io/metallb', name: 'metallb', version: '0.15.3' };
const POOL = 'default';

export function metallbChart({ addons }: Cluster): Source[] {
  const settings = addons.metallb;
  if (!settings?.enabled) return [];
  const { controllerImage, speakerImage, namespace } = settings;
  const values = {
    imagePullSecrets: addons.imagePullSecrets?.map((name) => ({ name })),
    prometheus: { scrapeAnnotations: true },
    controller: { image: controllerImage && splitImage(controllerImage), tolerations: TOLERATE_CONTROL_PLANE },
    speaker: { image: speakerImage && splitImage(speakerImage), frr: { enabled: false } },
  };
  return [{ ...pinnedChart(CHART, values, settings), addon: 'metallb', field: 'addons.metallb', namespace }];
}

/** MetalLB's configuration, which is custom resources and no part of its chart. */
export const metallb = whenEnabled('metallb', ({ namespace, addresses, protocol, peers }) => {
  const resource = (version: string, kind: string, name: string, spec: object): KubeObject => ({
    apiVersion: `metallb.io/${version}`,
    kind,
    metadata: { name, namespace },
    spec,
  });
  return [
    resource('v1beta1', 'IPAddressPool', POOL, { addresses }),
    resource('v1beta1', protocol === 'bgp' ? 'BGPAdvertisement' : 'L2Advertisement', POOL, { ipAddressPools: [POOL] }),
    // Named by address, since MetalLB refuses two peers with one address even for the moment of a change.
    ...peers.map(({ address, asNumber, localAsNumber }) =>
      resource('v1beta2', 'BGPPeer', `to-${address.replace(/[.:]/g, '-')}-peer`, {
        peerAddress: address,
        peerASN: asNumber,
        myASN: localAsNumber,
      }),
    ),
  ];
});
