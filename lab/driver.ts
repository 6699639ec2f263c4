import type { LabHost, LabState } from './state.js';

/** One way to run hosts: as containers, or as virtual machines. */
export interface Driver {
  bootSeconds: number;
  /** Makes the files in the host's `rootfs` fit to boot. */
  fitDisk(state: LabState, host: LabHost): Promise<unknown>;
  /** Begins to boot a stopped host. What it says on its console goes to `consoleFile`. */
  start(state: LabState, host: LabHost, consoleFile: string): Promise<void>;
  /** Cuts the power. It is no error if the host is not running. */
  stop(lab: string, host: string): Promise<void>;
  isRunning(lab: string, host: string): Promise<boolean>;
  /** The program and arguments that run a command there as root. */
  enter(lab: string, host: LabHost, command: string[], terminal?: boolean): [program: string, args: string[]];
}
