import { expect, test } from 'vitest';
import { History, RESTARTS, STEPS_BETWEEN_RESTARTS } from '../../support/history.js';
import { ModelledStage } from './support/modelled-stage.js';

const FIRST_SEED = Number(process.env.SEED ?? 1);
const HISTORIES = Number(process.env.HISTORIES ?? 1200);
// Rarer mixes of losses, rollouts and scale-downs that the count can get wrong.
const RARE = [1991, 2937, 5771, 6534, 6849, 8267, 11_095, 13_440, 13_869, 15_779];

async function play(history: History, stage: ModelledStage) {
  await history.begin();
  for (let restarts = 0; ; restarts++) {
    await history.check();
    for (let step = 0; step < STEPS_BETWEEN_RESTARTS; step++) await history.step().then(() => history.check());
    if (restarts === RESTARTS) return;
    stage.stopServer();
    history.log.push('restart');
    await history.step(false);
    stage.startServer();
  }
}

test('in random histories no approval breaks the rule, and no zone is shut for nothing', async () => {
  const failures: string[] = [];
  const verdicts = { approved: 0, refused: 0 };
  for (const seed of [...Array.from({ length: HISTORIES }, (_, index) => FIRST_SEED + index), ...RARE]) {
    const stage = new ModelledStage(seed);
    const history = new History(seed, stage);
    await play(history, stage).catch((error) => failures.push(`${error.message} ${error.actual}`));
    stage.scene.topology.close();
    verdicts.approved += history.verdicts.approved;
    verdicts.refused += history.verdicts.refused;
  }
  const shortest = failures.sort((one, other) => one.length - other.length).slice(0, 8);
  expect(shortest.join('\n\n'), `${failures.length} histories failed`).toBe('');
  expect(Math.min(verdicts.approved, verdicts.refused)).toBeGreaterThanOrEqual(Math.floor(HISTORIES / 2));
});
