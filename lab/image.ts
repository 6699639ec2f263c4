import { chmod, copyFile, mkdir, rm, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { sha256OfFile } from './cache.js';
import { architecture } from './machine.js';
import { run } from './run.js';

export interface Image {
  tags: string[];
  entrypoint?: string[];
  command?: string[];
  user?: string;
  /** Each path in the image, and the file on the machine that goes there. */
  programs: Record<string, string>;
  /** Each symbolic link in the image, and its target. */
  links?: Record<string, string>;
}

/** The same files always give the same archive, whatever the clock and the umask. */
async function pack(directory: string, archive: string, members: string[]): Promise<void> {
  const reproducible = ['--sort=name', '--mtime=@0', '--owner=0', '--group=0', '--numeric-owner', '--mode=go+rX'];
  await run('tar', ['--create', '--file', archive, '--directory', directory, ...reproducible, ...members]);
}

async function layOut(root: string, image: Image): Promise<void> {
  await mkdir(join(root, 'tmp'), { recursive: true });
  await chmod(join(root, 'tmp'), 0o1777);
  for (const [path, source] of Object.entries(image.programs)) {
    await mkdir(dirname(join(root, path)), { recursive: true });
    await copyFile(source, join(root, path));
    await chmod(join(root, path), 0o755);
  }
  for (const [path, target] of Object.entries(image.links ?? {})) await symlink(target, join(root, path));
}

/** Writes an image of one uncompressed layer in the format of `docker save`, which `ctr images import` reads. */
export async function writeImage(archive: string, image: Image): Promise<void> {
  const work = `${archive}.parts`;
  await layOut(join(work, 'root'), image);
  await pack(join(work, 'root'), join(work, 'layer.tar'), ['.']);
  const config = {
    architecture: architecture(),
    os: 'linux',
    config: {
      Env: ['PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin'],
      Entrypoint: image.entrypoint,
      Cmd: image.command,
      User: image.user,
      WorkingDir: '/',
    },
    rootfs: { type: 'layers', diff_ids: [`sha256:${await sha256OfFile(join(work, 'layer.tar'))}`] },
  };
  const manifest = [{ Config: 'config.json', RepoTags: image.tags, Layers: ['layer.tar'] }];
  await writeFile(join(work, 'config.json'), JSON.stringify(config));
  await writeFile(join(work, 'manifest.json'), JSON.stringify(manifest));
  await pack(work, archive, ['manifest.json', 'config.json', 'layer.tar']);
  await rm(work, { recursive: true });
}
