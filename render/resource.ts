import type { Project } from '../schemas/programs.js';
import type { CertificateSpec } from '../schemas/stored/keys.js';

/** A file that only root may read is secret: no plan shows its text. */
export const SECRET_MODE = 0o600;
/** For root alone too, as the CIS benchmark asks, though the file holds no secret and a plan shows it. */
export const PRIVATE_MODE = 0o400;

export interface FileResource {
  kind: 'file';
  path: string;
  mode: number;
  content: string;
  /** Its group, where that is not root's. */
  group?: string | undefined;
}

/** How a daemon is started. */
export interface Program {
  path: string;
  args: string[];
  /** The image that has it, where the host does not. */
  image?: string;
}

export interface ServiceResource {
  kind: 'service';
  name: string;
  /** The service restarts when one of these files differs from what it was started with. */
  inputs: string[];
  /** Those of them for which a restart interrupts nothing. */
  harmless?: string[] | undefined;
  program?: Program | undefined;
}

export interface PodResource {
  kind: 'pod';
  name: string;
  inputs: string[];
  /** The manifest, given the digest of the inputs' contents. */
  manifest(digest: string): string;
  mode: number;
  program: Program;
}

export interface BinaryResource {
  kind: 'binary';
  path: string;
  project: Project;
  version: string;
  name: string;
}

/** Something that should hold on a host. Within a step, resources are applied in order. */
export type Resource =
  | FileResource
  | ServiceResource
  | PodResource
  | BinaryResource
  /** A file that a daemon appends to: made when missing, and otherwise left alone, even by undo. */
  | { kind: 'log'; path: string }
  /** With `ifAbsent`, one that exists keeps its mode. */
  | { kind: 'directory'; path: string; mode: number; ifAbsent?: boolean }
  /** etcd's data, which undo sets aside only if this run began it. */
  | { kind: 'data'; path: string }
  /** With `ifAbsent`, whatever the operator has put there wins. */
  | { kind: 'link'; path: string; target: string; ifAbsent?: boolean }
  /** The pair `path`.crt and `path`.key. */
  | { kind: 'certificate'; path: string; spec: CertificateSpec }
  /** Installed unless the command or path `provides` is there already, whichever package brought it. */
  | { kind: 'package'; name: string; provides: string }
  /** A system account with a group of its own. Like a package, it is never removed. */
  | { kind: 'user'; name: string }
  | { kind: 'module'; name: string }
  | { kind: 'sysctl'; name: string; value: string }
  /** The artifact directory's image archives, and those of the named components. */
  | { kind: 'images'; version: string; components: string[] }
  | { kind: 'stopped-service'; name: string }
  | { kind: 'stopped-pod'; name: string }
  /** A static pod of kubeadm's that must not run. `url` says whether it works, once an undo has brought it back. */
  | { kind: 'kubeadm-pod'; name: string; path: string; url: string };

export function file(path: string, content: string, mode = 0o644): FileResource {
  return { kind: 'file', path, mode, content };
}

export function lines(...text: string[]): string {
  return text.map((line) => `${line}\n`).join('');
}
