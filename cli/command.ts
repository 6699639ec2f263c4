// What a command that takes a cluster file is made of.
import { Option } from 'commander';
import type { BundleOptions } from '../client/bundle.js';
import type { RunOptions } from '../client/input.js';
import type { LoginOptions } from '../client/kubeconfig.js';
import type { LogOptions } from '../client/logs.js';
import type { ClusterFile } from '../config/index.js';
import type { Printer } from './output.js';

export interface Flags extends RunOptions, BundleOptions, Omit<LoginOptions, 'by'>, LogOptions {
  /** The cluster file's path, as it was typed. */
  path: string;
  json?: boolean;
  detach?: boolean;
  /** Whether `maintain` shows what its command printed. */
  output?: boolean;
  exitCode?: boolean;
  prove?: boolean;
  format?: 'text' | 'markdown';
  summary?: boolean;
  renew?: boolean;
  describe?: boolean;
  finish?: boolean;
  list?: boolean;
  revoke?: string[];
  gate?: string;
  reason?: string;
  /** A run's number. */
  file?: number;
}

/** A command's work. It returns the exit status, if that is not 0. */
export type Action = (file: ClusterFile, flags: Flags, out: Printer) => Promise<number | undefined> | Promise<void>;

export interface Definition {
  name: string;
  description: string;
  /** What follows the file's name in the help's example. */
  example?: string;
  /** Whether a host's name may follow the file's. */
  takesHost?: boolean;
  options?: Option[];
  load: () => Promise<Action>;
}

export function option<T>(flags: string, description: string, parse?: (text: string, earlier: T) => T): Option {
  return parse ? new Option(flags, description).argParser(parse) : new Option(flags, description);
}
