import { createHash } from 'node:crypto';
import { createWriteStream, mkdirSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { messageOf } from '../runtime/errors.js';
import { runOrThrow } from './processes.js';

export type PackageName = 'kubernetes-server' | 'kubernetes-client' | 'etcd' | 'kubernetes-helm';

export interface Mirrors {
  kubernetes: string;
  etcd: string;
  helm: string;
}

const OFFICIAL: Mirrors = {
  kubernetes: 'https://dl.k8s.io/release',
  etcd: 'https://github.com/etcd-io/etcd/releases/download',
  helm: 'https://get.helm.sh',
};

interface Download {
  url: string;
  checksumUrl: string;
  /** For an archive: the program's path inside it. */
  member?: string;
}

function downloadsOf(name: PackageName, version: string, mirrors: Mirrors): Download[] {
  const architecture = process.arch === 'x64' ? 'amd64' : process.arch;
  const platform = `${process.platform}-${architecture}`;
  const binary = (program: string): Download => {
    const url = `${mirrors.kubernetes}/v${version}/bin/${process.platform}/${architecture}/${program}`;
    return { url, checksumUrl: `${url}.sha256` };
  };
  if (process.platform !== 'linux' && (name === 'kubernetes-server' || name === 'etcd')) {
    throw new Error(`the official ${name} can only be downloaded on Linux. Install micromamba, or put it on PATH`);
  }
  switch (name) {
    case 'kubernetes-server':
      return ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'].map(binary);
    case 'kubernetes-client':
      return [binary('kubectl')];
    case 'etcd': {
      const [folder, stem] = [`${mirrors.etcd}/v${version}`, `etcd-v${version}-${platform}`];
      return [{ url: `${folder}/${stem}.tar.gz`, checksumUrl: `${folder}/SHA256SUMS`, member: `${stem}/etcd` }];
    }
    case 'kubernetes-helm': {
      const url = `${mirrors.helm}/helm-v${version}-${platform}.tar.gz`;
      return [{ url, checksumUrl: `${url}.sha256sum`, member: `${platform}/helm` }];
    }
  }
}

async function fetchOk(url: string): Promise<Response> {
  const response = await fetch(url).catch((error: Error) => {
    throw new Error(`cannot download ${url}: ${messageOf(error.cause ?? error)}`);
  });
  if (!response.ok) throw new Error(`cannot download ${url}: HTTP ${response.status}`);
  return response;
}

/** A checksum file holds a lone digest, or lines of a digest and a file name. */
async function publishedChecksum({ url, checksumUrl }: Download): Promise<string> {
  const lines = (await (await fetchOk(checksumUrl)).text()).trim().split('\n');
  for (const line of lines) {
    const [digest = '', file = basename(url)] = line.trim().split(/\s+\*?/);
    if (file === basename(url) && /^[0-9a-f]{64}$/.test(digest)) return digest;
  }
  throw new Error(`${checksumUrl} gives no SHA-256 checksum for ${basename(url)}`);
}

async function fetchVerified(download: Download, file: string): Promise<void> {
  const expected = await publishedChecksum(download);
  const hash = createHash('sha256');
  const { body } = await fetchOk(download.url);
  const hashed = async function* (): AsyncGenerator<Uint8Array> {
    for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
      hash.update(chunk);
      yield chunk;
    }
  };
  await pipeline(hashed, createWriteStream(file, { mode: 0o755 }));
  const actual = hash.digest('hex');
  if (actual !== expected) throw new Error(`${download.url} has checksum ${actual}, but ${expected} is published`);
}

/** Puts a project's own release of a package into the folder, checked against the checksum that it publishes. */
export async function downloadRelease(
  name: PackageName,
  version: string,
  bin: string,
  mirrors = OFFICIAL,
): Promise<void> {
  mkdirSync(bin);
  const isMinor = name.match(/^kubernetes-(server|client)$/) && version.split('.').length === 2;
  const exact = isMinor
    ? (await (await fetchOk(`${mirrors.kubernetes}/stable-${version}.txt`)).text()).trim().slice(1)
    : version;
  for (const download of downloadsOf(name, exact, mirrors)) {
    const file = join(bin, basename(download.url));
    await fetchVerified(download, file);
    if (!download.member) continue;
    await runOrThrow('tar', ['-xzf', file, '-C', bin, '--no-same-owner', '--strip-components=1', download.member]);
    rmSync(file);
  }
}
