import { Observation, reportBudgets, type BudgetReport } from '../budget/index.js';
import { describeRun, runsAmong } from '../drain/runs.js';
import type { KubeClient } from '../kube/client.js';
import type { Clock } from '../runtime/clock.js';
import type { Screen } from '../runtime/screen.js';
import { printable } from '../runtime/text.js';
import { AdmissionSetup } from './admission-setup.js';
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
const LIVENESS_MS = 5000;

/** All that `status` shows. */
export class StatusView {
  private server: Liveness = { state: 'running' };
  private askedAt = -Infinity;

  private constructor(
    private readonly client: KubeClient,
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
    const view = new StatusView(client, observation, rollouts, name);
    await view.askAfterServer();
    return view;
  }

  follow(): void {
    this.observation.follow();
  }

  async refresh(): Promise<void> {
    // While the API server is away, the picture says that it is stale.
    this.askAfterServer().catch(() => undefined);
    await this.observation.refresh();
  }

  draw(screen: Screen, whenEmpty: string): { report: StatusReport; lines: string[] } {
    const { server, name } = this;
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

  private async askAfterServer(): Promise<void> {
    const { clock, budgets } = this.observation.state;
    if (clock.now() - this.askedAt < LIVENESS_MS) return;
    this.askedAt = clock.now();
    const server = await (await AdmissionSetup.read(this.client)).liveness(budgets.namespaces());
    // Nor is a Lease that has grown older.
    if (server.state !== this.server.state) this.server = server;
  }
}
