// Adds to a new count what does not come from pods: windows, checks and copies.
import type { Census } from '../count/census.js';
import type { Snapshot } from '../count/snapshot.js';
import { windowState } from '../windows.js';
import type { CheckSource } from './check-results.js';

function lostIn(census?: Census): Set<string> {
  return new Set(census?.parts().flatMap((part) => part.losses(part.disruptedZones()).map(({ pod }) => pod)));
}

export function addSignals(
  { censuses, entries }: Snapshot,
  last: Snapshot | undefined,
  source: CheckSource,
  now: number,
): void {
  for (const census of censuses) {
    const { budget, checks } = census;
    const { spec } = budget;
    if (spec.windows?.length) checks.window = windowState(spec.windows, now);
    if (!spec.checks?.length && !spec.copies?.length) continue;
    const before = last?.scopes.find((each) => each.census.budget.uid === budget.uid);
    const [wereLost, lost] = [lostIn(before?.census), lostIn(census)];
    // A pod may have left and been replaced since the last snapshot.
    const isReplaced = entries.some(
      ({ vacancy, phase }) =>
        phase === 'settled' &&
        vacancy.hadBeenReady &&
        (vacancy.order ?? 0) > (before?.memory.order ?? Infinity) &&
        census.selects(vacancy),
    );
    const isBack = [...wereLost].some((pod) => !lost.has(pod)) || (isReplaced && !spec.toleratedUnavailable);
    const wereUp = new Set(
      spec.replaceFirst || spec.copies?.length ? before?.census.healthyPods().map(({ uid }) => uid) : [],
    );
    const up = spec.replaceFirst || spec.copies?.length ? census.healthyPods() : [];
    const hasGained = before !== undefined && up.some(({ uid }) => !wereUp.has(uid));
    // One partition's loss must not shut the others.
    if (isBack || (hasGained && spec.replaceFirst) || (lost.size > wereLost.size && !spec.partitionKey))
      source.noteChange?.(budget);
    checks.wait = source.waitOf(budget);
    if (!spec.copies?.length) continue;

    if (hasGained) source.noteReturn?.(budget);
    checks.copies = source.copiesOf(budget);
    for (const each of checks.copies) {
      if (each.placement && !up.every(({ name }) => each.placement?.present.has(name)))
        each.wait ??= { check: each.source, kind: 'recovering' };
    }
  }
}
