// The operating systems that lab hosts can run.

interface System {
  /** The Debian suite of the base image. */
  base: string;
  /** Where all else comes from. */
  suite: string;
  /** Installed over the base image. */
  packages: string[];
}

export const SYSTEMS = {
  'debian-12': { base: 'bookworm', suite: 'bookworm', packages: [] },
  'debian-13': { base: 'trixie', suite: 'trixie', packages: [] },
  // forky's own systemd no longer runs on a machine with cgroup v1.
  forky: { base: 'trixie', suite: 'forky', packages: ['containerd', 'runc', 'rust-coreutils', 'sudo-rs'] },
} satisfies Record<string, System>;

export type SystemName = keyof typeof SYSTEMS;

export const SYSTEM_NAMES = Object.keys(SYSTEMS) as [SystemName, ...SystemName[]];
