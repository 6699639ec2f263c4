import { join } from 'node:path';
import type { Project } from '../../schemas/programs.js';

export type Arch = 'amd64' | 'arm64';

export interface BinaryRef {
  project: Project;
  /** With or without the leading `v`. */
  version: string;
  arch: Arch;
  name: string;
}

export interface Artifact {
  /** The file's name, such as `kubelet` or `pause.tar`. */
  name: string;
  sha256: string;
  /** Undefined until it has been downloaded. */
  size: number | undefined;
  /** Downloads it if need be, and gives its path on this machine. */
  fetch(): Promise<string>;
}

export function tag(version: string): string {
  return version.replace(/^v?/, 'v');
}

/** The cache is laid out as an artifacts directory, so a copy of it serves a site with no uplink. */
export function layout(root: string, ref: BinaryRef): string {
  return join(root, ref.project, tag(ref.version), ref.arch, ref.name);
}
