import { Observation, reportBudgets, type BudgetReport } from '../budget/index.js';
import { describeRun, runsAmong } from '../drain/runs.js';
import type { KubeClient } from '../kube/client.js';
import type { Clock } from '../runtime/clock.js';
import type { Screen } from '../runtime/screen.js';
import { printable } from '../runtime/text.js';
import { ServerWatch } from './admission-setup.js';
import type { Liveness } from './liveness.js';
import { drawRollout, watchRollouts, type RolloutReport } from './rollouts.js';
import { drawBudgets } from './status.js';

export interface StatusReport {
  server: Liveness;
  budgets: BudgetReport[];
  rollouts: RolloutReport[];
  stale: boolean;
  drains?: object[];
}

const OPENINGS_SHOWN = 3;

/** All that `status` shows. */
export class StatusView {
  private constructor(
    private readonly server: ServerWatch,
    private readonly observation: Observation,
    private readonly rollouts: () => RolloutReport[],
    private readonly name: string | undefined,
  ) {}

  static async take(client: KubeClient, clock: Clock, namespace?: string, name?: string): Promise<StatusView> {
    let rollouts = (): RolloutReport[] => [];
    const observation = await Observation.take(client, {
      clock,
      namespace,
      prepare: (_topology, watches) => (rollouts = watchRollouts(watches, namespace)),
    });
    const server = new ServerWatch(client, observation.state);
    await server.refresh();
    return new StatusView(server, observation, rollouts, name);
  }

  follow(): void {
    this.observation.follow();
  }

  async refresh(): Promise<void> {
    void this.server.refresh();
    await this.observation.refresh();
  }

  draw(screen: Screen, whenEmpty: string): { report: StatusReport; lines: string[] } {
    const [server, name] = [this.server.liveness, this.name];
    const { state, topology } = this.observation;
    const now = state.clock.wallTime();
    const isNamed = (each: { name: string }): boolean => !name || each.name === name;
    const [budgets, rollouts] = [reportBudgets(state).filter(isNamed), this.rollouts().filter(isNamed)];
    const runs = runsAmong(topology.nodes.all(), now);
    const stale = state.isStale();
    const drawing = { now, isRunning: server.state !== 'notRunning', openings: name ? Infinity : OPENINGS_SHOWN };
    const lines = [
      ...(server.state === 'running' ? [] : [screen.paint('red', printable(server.message)), '']),
      ...(budgets.length > 0 ? drawBudgets(budgets, screen, drawing) : [whenEmpty]),
      ...rollouts.flatMap((rollout) => ['', ...drawRollout(rollout, screen)]),
      ...runs.flatMap((run) => ['', ...describeRun(run)]),
      ...(stale ? ['The API server is not answering, so this may be out of date.'] : []),
    ];
    // A heartbeat is no news.
    const drains = runs.length > 0 ? runs.map((run) => ({ ...run, renewedAt: undefined })) : undefined;
    return { report: { server, budgets, rollouts, stale, drains }, lines };
  }
}
