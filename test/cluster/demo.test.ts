import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { toolchainFromEnvironment } from '../../src/cli/toolchain.js';
import { KubeClient } from '../../src/kube/client.js';
import { pathOf, ZONE_BUDGETS } from '../../src/kube/resources.js';
import { packagePath, VERSION } from '../../src/runtime/package.js';
import { run, runOrThrow } from '../../src/sandbox/processes.js';
import { copyOfCheckout, install } from './support/package.js';

// Everything here runs as installed from a git URL, outside the checkout.
const folder = mkdtempSync(join(tmpdir(), 'package-test-'));
let copy: string;
let modules: string;
const command = (name = 'zonewarden') => join(modules, '.bin', name);

beforeAll(async () => {
  copy = await copyOfCheckout(folder);
  modules = join(await install(folder, `git+file://${copy}`), 'node_modules');
}, 420_000);
afterAll(() => rmSync(folder, { recursive: true }));

test('npm pack and a git URL install the same files, and a kubectl plugin', async () => {
  symlinkSync(packagePath('node_modules'), join(copy, 'node_modules'));
  await runOrThrow('npm', ['pack'], { cwd: copy });
  await runOrThrow('tar', ['-xzf', `zonewarden-${VERSION}.tgz`, '-C', folder], { cwd: copy });
  rmSync(copy, { recursive: true });

  const installed = join(modules, 'zonewarden');
  expect(await runOrThrow('diff', ['-r', '--exclude=node_modules', join(folder, 'package'), installed])).toBe('');
  expect(readdirSync(installed)).not.toContain('src');
  expect(await runOrThrow(command('kubectl-zonewarden'), ['--help'])).toContain('Usage: kubectl zonewarden');
});

function startDemo(...flags: string[]) {
  const scratch = mkdtempSync(join(tmpdir(), 'demo-test-'));
  // Any program that read this kubeconfig would fail.
  const kubeconfig = join(scratch, 'users-own');
  writeFileSync(kubeconfig, 'not: [a kubeconfig');
  const { cacheDirectory } = toolchainFromEnvironment();
  const env = { ...process.env, TMPDIR: scratch, KUBECONFIG: kubeconfig, ZONEWARDEN_CACHE: cacheDirectory };
  const child = spawn(command(), ['demo', ...flags], { env, cwd: scratch });
  onTestFinished(() => {
    child.kill('SIGKILL');
    rmSync(scratch, { recursive: true, force: true, maxRetries: 10 });
  });
  const demo = {
    child,
    output: '',
    exited: once(child, 'close').then(([code]) => code),
    processes: async () =>
      (await runOrThrow('ps', ['-A', '-ww', '-o', 'args'])).split('\n').filter((line) => line.includes(scratch)),
    files: () => readdirSync(scratch),
    usersKubeconfig: () => readFileSync(kubeconfig, 'utf8'),
  };
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (demo.output += text));
  return demo;
}

/** Runs each command of the tutorial in a shell, until it prints the lines shown. Durations and `...` stand for any. */
async function followTutorial(demoOutput: string) {
  const preamble = `${demoOutput.match(/export .*/g).join('\n')}
    zonewarden() { "${process.execPath}" "${command()}" "$@"; }`;
  const cwd = mkdtempSync(join(tmpdir(), 'tutorial-'));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  const blocks = readFileSync(packagePath('docs/tutorial.md'), 'utf8').match(/(?<=```console\n)[^`]*/g);
  const steps = blocks.join('').split(/^\$ /m).slice(1);
  expect(steps.length).toBeGreaterThan(10);
  const patternOf = (line: string) =>
    line
      .trim()
      .replace(/[$()*+.?[\\\]^{|}]/g, '\\$&')
      .replaceAll('\\.\\.\\.', '.*')
      .replace(/\d+s\b/g, '\\w+')
      .replace(/ +/g, ' +');
  for (const [step, ...lines] of steps.map((text) => text.trimEnd().split('\n'))) {
    const output = async () =>
      (await run('sh', ['-c', `${preamble}\n{ ${step}; } 2>&1`], { cwd, env: { HOME: cwd, PATH: '/usr/bin:/bin' } }))
        .stdout;
    await expect.poll(output, { message: step, interval: 500 }).toMatch(new RegExp(lines.map(patternOf).join('[^]*')));
  }
}

test(
  'the demo drains every zone, one at a time, and --keep leaves the cluster up for the tutorial until Ctrl-C',
  { timeout: 300_000 },
  async () => {
    const demo = startDemo('--keep');
    await expect.poll(() => demo.output, { timeout: 170_000 }).toMatch(/goes on from here|zonewarden: /);

    expect(demo.output).toMatch(/Drained 6 nodes and 18 pods in [\d.]+ s/);
    expect(demo.output).toContain('as an independent watch saw it: 1\n');
    for (const zone of ['a', 'b', 'c'])
      expect(demo.output).toMatch(new RegExp(`^zone-${zone}: [0-5]/6 Ready, disrupted$`, 'm'));
    expect(demo.output).toMatch(/check in-sync: .* reports 12.* must wait/);
    expect(demo.output).toMatch(/topic orders would keep 1 of 3 copies \(kafka-[25] is .*, so kafka-[25] must wait/);
    expect(demo.output).not.toContain('\u001b');
    const client = KubeClient.fromFile(/KUBECONFIG=(\S+)/.exec(demo.output)[1]);
    expect(await client.list(pathOf(ZONE_BUDGETS))).toHaveLength(1);

    await followTutorial(demo.output);

    demo.child.kill('SIGINT');
    expect(await demo.exited).toBe(0);
    expect(await demo.processes()).toEqual([]);
    expect(demo.files()).toEqual(['users-own']);
    expect(demo.usersKubeconfig()).toBe('not: [a kubeconfig');
  },
);

test.each([
  ['SIGINT', 130],
  ['SIGKILL', null],
] as const)('%s during start-up leaves no process and no file', async (signal, code) => {
  const demo = startDemo();
  await expect.poll(async () => (await demo.processes()).join()).toContain('kube-apiserver');

  demo.child.kill(signal);
  expect(await demo.exited).toBe(code);
  await expect.poll(demo.processes).toEqual([]);
  await expect.poll(demo.files).toEqual(['users-own']);
});
