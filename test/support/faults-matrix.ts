// The cases of the fault matrix. SLIPWAY_SEED picks the host of each fault, and how far into its commit it strikes.
import { Cases, diceFor } from './faults-cases.js';
import { Rig } from './faults-rig.js';
import {
  LASTING,
  type LastingFault,
  type PassingFault,
  type Strike,
  surviveLasting,
  survivePassing,
} from './faults-strikes.js';
import { healthy } from './workload.js';

export { SEED } from './faults-cases.js';

export const BEFORE_FOUNDING = [
  'upload',
  'runtime',
  'binaries',
  'certificates',
  'files',
  'network',
  'etcd',
  'control-plane',
];
const JOINING = ['nodes', 'api-proxy', 'kubelet', 'kube-proxy'];
const OBJECTS = ['namespaces', 'registry-secrets', 'dns', 'addon-files', 'addons'];
/** In the order of a run. */
export const STEPS = {
  bootstrap: ['packages', ...BEFORE_FOUNDING, 'access', ...JOINING, ...OBJECTS],
  reconfiguration: [...BEFORE_FOUNDING, ...JOINING, ...OBJECTS, 'cleanup'],
};
/** These leave nothing to undo, so only passing faults strike there. */
export const BETWEEN = ['preflight', 'claim', 'record', 'ready'];

type Scenario = keyof typeof STEPS;

function hostsFor(scenario: Scenario, point: string): string[] {
  if (point === 'api-proxy') return ['w1'];
  const everywhere = ['preflight', 'packages', 'runtime', 'network', 'kubelet', 'kube-proxy', 'cleanup'];
  if (scenario === 'bootstrap') everywhere.push('upload', 'binaries', 'certificates', 'files');
  return everywhere.includes(point) ? ['cp1', 'w1'] : ['cp1'];
}

function strikeOf<Fault>(scenario: Scenario, point: string, fault: Fault): Strike<Fault> {
  const dice = diceFor(scenario, point, fault);
  const hosts = hostsFor(scenario, point);
  return { point, fault, host: hosts[dice.readUInt32BE(0) % hosts.length]!, depth: dice.readUInt32BE(4) % 1000 };
}

/** Defines one file's tests of a first build and of a reconfiguration. */
export class Matrix {
  private readonly cases: Cases<Rig>;

  constructor(labName: string) {
    this.cases = new Cases(labName, Rig.up, (rig) => rig.wipe());
  }

  /** One run, with a fault at each of these points. */
  converges(scenario: Scenario, title: string, faults: [point: string, fault: PassingFault][]): void {
    const strikes = faults.map(([point, fault]) => strikeOf(scenario, point, fault));
    this.cases.define(`a ${scenario} converges after ${title}`, strikes.length, async (rig) => {
      if (scenario === 'reconfiguration') {
        await rig.build(false);
        await rig.reconfigure();
      } else if (rig.stage !== 'bare') await rig.wipe();
      await survivePassing(rig, strikes);
      rig.stage = 'built';
    });
  }

  /** A run for each fault, which strikes at every point. */
  convergesEverywhere(scenario: Scenario, faults: PassingFault[]): void {
    const points = [...STEPS[scenario], ...BETWEEN];
    for (const fault of faults) {
      this.converges(
        scenario,
        `${fault} at every step`,
        points.map((point) => [point, fault]),
      );
    }
  }

  /** The points must come in the order of a run, since each bootstrap goes on from the last one's commit point. */
  bootstrapIsUndone(points: string[], faults: readonly LastingFault[] = LASTING): void {
    for (const strike of this.strikes('bootstrap', points, faults)) {
      this.cases.define(
        `a bootstrap ends at its last commit point after ${strike.point} meets ${strike.fault}`,
        1,
        async (rig) => {
          await rig.begin();
          // The step needs work on the host that is struck. This package leaves nothing that a snapshot sees.
          if (strike.point === 'packages') await rig.cluster.sh(strike.host, 'dpkg --remove socat');
          await surviveLasting(rig, strike);
        },
      );
    }
  }

  reconfigurationIsUndone(points: string[], faults: readonly LastingFault[] = LASTING): void {
    for (const strike of this.strikes('reconfiguration', points, faults)) {
      this.cases.define(`a reconfiguration is undone after ${strike.point} meets ${strike.fault}`, 1, async (rig) => {
        await rig.build(true);
        // Undoing the control plane is slow, and the cases up to its own step have shown it. Those never get to the API
        // proxy, each of whose restarts makes the kubelet wait longer before it watches again.
        const isEarly = [...BEFORE_FOUNDING, 'nodes'].includes(strike.point);
        const back = await rig.reconfigure(isEarly, !isEarly);
        await surviveLasting(rig, strike);
        back();
        await healthy(rig.cluster);
      });
    }
  }

  private strikes(scenario: Scenario, points: string[], faults: readonly LastingFault[]): Strike<LastingFault>[] {
    return points.flatMap((point) => faults.map((fault) => strikeOf(scenario, point, fault)));
  }
}
