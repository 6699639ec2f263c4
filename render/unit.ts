import { basename } from 'node:path';
import { shortDigest } from '../schemas/digest.js';
import { argumentsFile } from './flags.js';
import { defaultsPath, healthPath, unitPath } from './paths.js';
import { file, lines, PRIVATE_MODE, type FileResource, type Program, type Resource } from './resource.js';

/**
 * A unit line that notes the digest of each input as the service starts, whoever starts it.
 * Comparing that note with the files says whether a restart is owed, so no crash can lose one.
 *
 * The first input is the file that has this line and `otherLines`. Until it is reloaded, systemd runs what it last read
 * of that file. So the line looks for its own stamp there, and notes a digest of zeros if the stamp is gone.
 */
export function noteInputs(inputs: string[], otherLines: string[], asRoot = ''): string {
  const outdated = `grep -qs ${shortDigest([inputs, otherLines])} "$$1" || { printf "%%064d  " 0; echo "$$1"; }`;
  const note = `{ echo $$INVOCATION_ID; sha256sum "$$@"; ${outdated}; } >/run/slipway/started/%N`;
  return `ExecStartPre=-${asRoot}/bin/sh -c 'mkdir -p /run/slipway/started; umask 077; ${note}' - ${inputs.join(' ')}`;
}

/** How to tell that a service or static pod works. It is a file, so undo restores the check with what it checks. */
export function healthCheck(name: string, url: string, curlOptions: string[] = []): FileResource {
  return file(healthPath(name), lines(`url = "${url}"`, ...curlOptions));
}

export interface UnitOptions {
  name: string;
  description: string;
  inputs: string[];
  harmless?: string[];
  unit?: string[];
  service: string[];
  program?: Program;
  /** In place of root. */
  user?: string;
  mode?: number;
}

/** A unit file and its running service. */
export function unit({
  name,
  description,
  inputs,
  harmless,
  program,
  user,
  mode,
  ...sections
}: UnitOptions): Resource[] {
  const all = [unitPath(name), ...inputs];
  const text = lines(
    '[Unit]',
    `Description=${description}`,
    'Wants=network-online.target',
    'After=network-online.target',
    'StartLimitIntervalSec=0',
    ...(sections.unit ?? []),
    '',
    '[Service]',
    noteInputs(all, [...(sections.unit ?? []), ...sections.service], user && '+'),
    ...(user ? [`User=${user}`] : []),
    ...sections.service,
    '',
    '[Install]',
    'WantedBy=multi-user.target',
  );
  return [file(unitPath(name), text, mode), { kind: 'service', name, inputs: all, harmless, program }];
}

export const KEEP_RUNNING = ['Restart=always', 'RestartSec=2', 'TimeoutStopSec=30'];

/** A long-running program, in either form: a unit or a static pod. */
export interface Daemon {
  name: string;
  description: string;
  args: string[];
  /** The files that it reads. */
  inputs: string[];
  healthUrl: string;
  /** More lines for the curl configuration that asks it. */
  healthOptions?: string[];
}

/** The unit names the versioned binary, so a new version is a changed input. The link is for people. */
export function daemonUnit(daemon: Daemon, binary: string, extra: Partial<UnitOptions> = {}): Resource[] {
  const defaults = defaultsPath(daemon.name);
  return [
    { kind: 'link', path: `/usr/local/bin/${basename(binary)}`, target: binary },
    file(defaults, argumentsFile(daemon.args), PRIVATE_MODE),
    healthCheck(daemon.name, daemon.healthUrl, daemon.healthOptions),
    ...unit({
      ...extra,
      name: daemon.name,
      mode: PRIVATE_MODE,
      description: daemon.description,
      inputs: [defaults, ...daemon.inputs],
      program: { path: binary, args: daemon.args },
      service: [
        `EnvironmentFile=${defaults}`,
        `ExecStart=${binary} $DAEMON_ARGS`,
        'LimitNOFILE=1048576',
        ...KEEP_RUNNING,
        ...(extra.service ?? []),
      ],
    }),
  ];
}
