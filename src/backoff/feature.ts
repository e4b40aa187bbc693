import { onLeader } from '../feature/controller.js';
import type { Feature, FeatureContext } from '../feature/feature.js';
import { Collection } from '../kube/collection.js';
import { BACKOFF_POLICIES } from '../kube/resources.js';
import { Wakeup } from '../runtime/wakeup.js';
import type { BackoffContext } from './context.js';
import { Evictor } from './evictor.js';
import { backoffMetrics } from './metrics.js';
import { Reporter } from './reporter.js';
import { Restarter } from './restarter.js';
import { trimPolicy, type Policy } from './schema.js';
import type { BackoffSettings } from './settings.js';
import { statusWriter } from './status.js';
import { Tracker } from './tracker.js';
import { backoffWebhook } from './webhook.js';

const RESTART_INTERVAL_MS = 100;
const EVICTION_INTERVAL_MS = 500;
const STATUS_INTERVAL_MS = 1000;

/** Wires up crash-loop back-off: the policies' watch, the pod webhook and the controller. */
export function backoffFeature(context: FeatureContext<BackoffSettings>): Feature {
  const { connection, topology, watches, isLeader, mayAct, settings } = context;
  const { client, log, clock } = connection;
  context.reads('nodes', 'pods');
  const policies = new Collection<Policy>();
  watches.add({ resource: BACKOFF_POLICIES, into: policies, trim: trimPolicy });

  const wakeup = new Wakeup();
  const reporter = new Reporter(context.events, backoffMetrics(context.metrics), log);
  const tracker = new Tracker({
    topology,
    policies,
    clock,
    isLeader,
    onWaiting: () => wakeup.ring(),
    onEarlyRestart: (pod, savedMs) => reporter.restartedEarly(pod, savedMs),
  });
  const backoff: BackoffContext = { client, clock, topology, tracker, reporter, settings, mayAct };
  const evictor = new Evictor(backoff);
  const restarter = new Restarter(backoff, evictor);
  connection.signal.addEventListener('abort', () => evictor.close());

  return {
    webhooks: { backoff: backoffWebhook(policies) },
    controllers: [
      { ...onLeader('early restarts', RESTART_INTERVAL_MS, () => restarter.run()), wakeup },
      {
        ...onLeader('back-off evictions', EVICTION_INTERVAL_MS, () => evictor.run()),
        standBy: () => evictor.standBy(),
      },
      onLeader('back-off status', STATUS_INTERVAL_MS, statusWriter(backoff, policies)),
    ],
  };
}
