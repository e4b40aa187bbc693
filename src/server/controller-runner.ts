import type { Controller, ControllerPerObject } from '../feature/controller.js';
import type { FeatureContext } from '../feature/feature.js';
import type { Identity } from '../kube/identity.js';
import { repeat } from '../runtime/repeat.js';
import type { Counted } from './metrics.js';

type Context = Pick<FeatureContext, 'connection' | 'watches' | 'mayAct'>;

/** Runs one feature's controllers until the connection's signal aborts. */
export class ControllerRunner {
  constructor(
    private readonly context: Context,
    private readonly counted: Counted,
  ) {}

  start(controller: Controller | ControllerPerObject): void {
    if ('objects' in controller) this.follow(controller);
    else this.loop(controller, controller.task, this.context.connection.signal);
  }

  private follow(controller: ControllerPerObject): void {
    const { signal } = this.context.connection;
    const stoppers = new Map<string, AbortController>();
    const launch = (object: Identity): void => {
      if (signal.aborted) return;
      const stopper = new AbortController();
      stoppers.set(object.uid, stopper);
      const own = controller.create(object, stopper.signal);
      this.loop(own, `${own.task} ${object.namespace}/${object.name}`, stopper.signal);
    };
    for (const object of controller.objects.all()) launch(object);
    controller.objects.onChange((previous, next) => {
      if (next && !previous) launch(next);
      if (next || !previous) return;
      stoppers.get(previous.uid)?.abort();
      stoppers.delete(previous.uid);
    });
    signal.addEventListener('abort', () => stoppers.forEach((stopper) => stopper.abort()));
  }

  private loop(controller: Controller, task: string, signal: AbortSignal): void {
    const { connection, watches, mayAct } = this.context;
    const { runsOn, intervalMs, idleMs, wakeup } = controller;
    const run = this.counted(controller.task, () => controller.run());
    void repeat({ ...connection, task, intervalMs, idleMs, wakeup, signal }, () => {
      if (controller.isDue?.() === false) return undefined;
      return (runsOn === 'leader' ? mayAct() : !watches.isStale()) ? run() : controller.standBy?.();
    });
  }
}
