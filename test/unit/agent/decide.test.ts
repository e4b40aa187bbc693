import { describe, expect, test } from 'vitest';
import { areRivals, decide } from '../../../src/agent/decide.js';
import { stateAfter } from '../../../src/agent/lifecycle.js';
import { lineageOf } from '../../../src/agent/pod.js';
import { checkpoint, KEYS, nodePod, OTHER_UID } from './support/pods.js';

const NOW = 10_000_000;
const ago = (seconds: number) => NOW - seconds * 1000;
const stamp = (seconds: number) => new Date(ago(seconds)).toISOString();
const rival = (state = {}, activatedAt?: number) => ({
  checkpoint: checkpoint(state, { uid: OTHER_UID }),
  activatedAt,
});

function step({ state = {}, more = {}, maxAgeMs = 0, ...situation }) {
  const usual = { checkpoint: checkpoint(state, more), rivals: [], now: NOW, boot: 'this' };
  return decide({ ...usual, ...situation }, { activateMs: 15_000, maxAgeMs });
}

describe('a dormant copy, with the pod and the API down,', () => {
  test.each([
    ['starts', {}, 'activate'],
    ['waits out a blip', { strandedMs: 14_000 }, 'wait'],
    ['starts for a pod that awaits its replacement', { state: { standing: 'departed' } }, 'activate'],
    ['never starts once retired', { state: { standing: 'retired' } }, 'wait'],
    ['does not start when too old', { maxAgeMs: 1000 }, 'refuseAsTooOld'],
    ['gives the original time after a hand-back', { state: { handedBackAt: ago(50) } }, 'wait'],
    ['does not wait after a reboot', { state: { handedBackAt: ago(5), boot: 'earlier' } }, 'activate'],
    ['returns if the original fails', { state: { handedBackAt: ago(61) } }, 'activate'],
    ['outwaits the longest back-off in the end', { state: { handedBackAt: ago(330), failedHandBacks: 3 } }, 'wait'],
    ['is not held up by a clock that was set back', { state: { handedBackAt: ago(-9999) } }, 'activate'],
    ["does not start beside its predecessor's", { rivals: [rival({ standing: 'retired' }, ago(1))] }, 'wait'],
    ['respects a hand-back by its predecessor', { rivals: [rival({ handedBackAt: ago(5) })] }, 'wait'],
    ['yields to a proven version', { state: { wasReady: false }, rivals: [rival({ standing: 'departed' })] }, 'wait'],
  ])('%s', (_name, situation, expected) => {
    expect(step({ strandedMs: 15_000, ...situation })).toBe(expected);
  });
});

describe('an active copy, with the API back,', () => {
  const heir = (state: object, lastState = {}) => ({
    heir: nodePod({ status: { containerStatuses: [{ name: 'main', state, lastState }] } }).raw,
  });
  const ran = (seconds: number) => ({ terminated: { startedAt: stamp(seconds + 1), finishedAt: stamp(seconds) } });
  const crashed = (seconds: number) => ({ terminated: { ...ran(seconds).terminated, reason: 'Error' } });
  const backOff = { waiting: { message: 'back-off 2m40s restarting failed container=main' } };
  const hostPort = { manifest: nodePod({ container: { ports: [{ hostPort: 53 }] } }).raw };

  test.each([
    ['stays until the original can run', heir({ waiting: { reason: 'ContainerCreating' } }), 'wait'],
    ['trusts no status from before the reboot', heir({ running: { startedAt: stamp(9000) } }), 'wait'],
    ['trusts no failure from before the reboot', heir({ waiting: {} }, ran(9000)), 'wait'],
    ['goes when the original runs', { runningMs: 5000 }, 'handBack'],
    ['goes when its status says so', heir({ running: { startedAt: stamp(6) } }), 'handBack'],
    [
      'stays for a start that is about to fail',
      { runningMs: 0, ...heir({ running: { startedAt: stamp(1) } }) },
      'wait',
    ],
    ['goes when the original has failed on the port', heir(ran(1)), 'handBack'],
    ['stays through a long back-off', heir(backOff, ran(10)), 'wait'],
    ['stays through a long back-off with no message', heir(ran(10), ran(90)), 'wait'],
    [
      'goes just before a back-off with no message ends, though the last start was late',
      heir(ran(32), ran(66)),
      'handBack',
    ],
    ['goes just before the back-off ends', heir(backOff, ran(150)), 'handBack'],
    ['stays until then, since the API is down in between', heir(backOff, ran(145)), 'wait'],
    [
      'trusts no status that the kubelet has had no time to correct',
      { apiUpMs: 6000, ...heir({ running: { startedAt: stamp(12) } }) },
      'wait',
    ],
    ['stays if it could not be gone before the next start', heir(backOff, ran(159)), 'wait'],
    [
      'stays through a back-off that began before the copy did',
      { activatedAt: ago(20), ...heir(ran(1), crashed(41)) },
      'wait',
    ],
    ['takes no reboot for a back-off', { activatedAt: ago(20), ...heir(ran(1), ran(41)) }, 'handBack'],
    ['goes at once if the kubelet cannot admit both', { more: hostPort }, 'handBack'],
    ['goes when its pod is not wanted', { state: { standing: 'retired' } }, 'handBack'],
    [
      'goes for a replacement that fails on the port',
      { state: { standing: 'departed' }, fault: 'clash', ...heir(ran(1)) },
      'handBack',
    ],
    ['stays for one that fails by itself', { state: { standing: 'departed' }, fault: 'own', ...heir(ran(1)) }, 'wait'],
    [
      'stays for one that runs for a moment',
      { state: { standing: 'departed' }, fault: 'none', runningMs: 0, ...heir(ran(1)) },
      'wait',
    ],
    ['lets the API settle first', { apiUpMs: 1000, runningMs: 0 }, 'wait'],
    ['stays longer after failed hand-backs', { state: { failedHandBacks: 4 }, ...heir(ran(1)) }, 'wait'],
    ['needs no API if the original runs steadily', { apiUpMs: undefined, runningMs: 30_000 }, 'handBack'],
    ['is not stopped by age alone', { maxAgeMs: 1, state: { boot: 'this' } }, 'wait'],
    ['is stopped by age after a reboot', { maxAgeMs: 1, state: { boot: 'earlier' } }, 'expire'],
  ])('%s', (_name, situation, expected) => {
    expect(step({ activatedAt: ago(600), apiUpMs: 60_000, ...situation })).toBe(expected);
  });
});

describe("a checkpoint's state", () => {
  const owned = { ownerReferences: [{ controller: true, kind: 'DaemonSet', name: 'api' }] };
  const status = { conditions: [{ type: 'Ready', status: 'True' }] };
  const successor = nodePod({ uid: OTHER_UID, metadata: { ...owned, annotations: {} }, status });
  const after = (pods, { state = {}, more = {}, maxAgeMs = 0, ...entry }) =>
    stateAfter({ checkpoint: checkpoint(state, more), rivals: [], ...entry }, pods, {
      now: NOW,
      markKeys: KEYS,
      maxAgeMs,
    });

  test.each([
    ['awaits the replacement of a deleted pod', [nodePod({ metadata: { deletionTimestamp: 'x' } })], {}, 'departed'],
    ['outlasts a graceful shutdown', [nodePod({ status: { phase: 'Failed' } })], {}, 'departed'],
    ['retires with a bare pod', [], { more: { lineage: undefined } }, 'retired'],
    ['retires with a pod that never worked', [], { state: { wasReady: false } }, 'retired'],
    ['retires on an opt-out', [nodePod({ metadata: { annotations: { [KEYS[0]]: 'false' } } })], {}, 'retired'],
    ['retires once a replacement is Ready, marked or not', [successor], {}, 'retired'],
    ['trusts no probe that the copy may have answered', [successor], { activatedAt: 1 }, 'departed'],
    ['returns when the pod is marked again', [nodePod()], { state: { standing: 'retired' } }, 'placed'],
  ])('%s', (_name, pods, entry, standing) => {
    expect(after(pods, entry).standing).toBe(standing);
  });

  test('forgives failed hand-backs once the original is Ready by itself', () => {
    const failures = (seconds: number) =>
      after([nodePod({ status })], { state: { handedBackAt: ago(seconds), failedHandBacks: 2 } }).failedHandBacks;
    expect([failures(5), failures(25)]).toEqual([2, 0]);
  });

  test('is confirmed again only under a maximum age, and seldom', () => {
    const confirmed = (maxAgeMs: number) =>
      after([nodePod()], { state: { confirmedAt: ago(60) }, maxAgeMs }).confirmedAt;
    expect([0, 6_000_000, 500_000].map(confirmed)).toEqual([ago(60), ago(60), NOW]);
  });
});

test('two replicas on one node are no rivals, but a pod and its replacement are', () => {
  expect(areRivals(checkpoint(), rival().checkpoint)).toBe(false);
  expect(areRivals(checkpoint(), rival({ standing: 'departed' }).checkpoint)).toBe(true);
});

test.each([
  ['ReplicaSet', 'dns-5f7', 'Always', 'kube-system/Deployment/dns'],
  ['StatefulSet', 'etcd', 'Always', 'kube-system/StatefulSet/etcd/api'],
  ['Job', 'once', 'Never', undefined],
])('the lineage of a pod of %s %s', (kind, name, restartPolicy, lineage) => {
  const metadata = { labels: { 'pod-template-hash': '5f7' }, ownerReferences: [{ controller: true, kind, name }] };
  expect(lineageOf(nodePod({ metadata, spec: { restartPolicy } }).raw)).toBe(lineage);
});
