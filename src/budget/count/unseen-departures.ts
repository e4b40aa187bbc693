// After an outage, the owner's shortfall shows how many of the pods that left are losses, but not which.
import { countByZone } from './owned-pods.js';
import type { OpenVacancy } from './vacancy.js';

/** Keeps this zone disrupted: we cannot tell which pod was replaced. */
export function keepOpen(vacancy: OpenVacancy, waitsFor = vacancy.uid): OpenVacancy {
  return Object.assign(vacancy, { waitsFor, replacement: undefined, isRolled: false, isUnconfirmed: false });
}

/** Any of the pods that left unseen may be the losses, so each zone keeps that many of its own in `kept`. */
export function keepUnseen(open: readonly OpenVacancy[], kept: Set<OpenVacancy>): void {
  const unseen = open.filter(({ leftUnseen }) => leftUnseen);
  const isLost = (vacancy: OpenVacancy): boolean => kept.has(vacancy) && !vacancy.waitsFor && !vacancy.isUnconfirmed;
  const lost = unseen.filter(isLost);
  const keptIn = countByZone(lost.map(({ zone }) => zone));
  // Even where all are losses, nothing tells whose replacement is whose.
  let isAmbiguous = new Set(lost.filter(({ leftAt }) => leftAt === 0).map(({ zone }) => zone)).size > 1;
  for (const vacancy of unseen.filter((each) => !isLost(each))) {
    const inZone = keptIn.get(vacancy.zone) ?? 0;
    if (inZone < lost.length) {
      keptIn.set(vacancy.zone, inZone + 1);
      kept.add(keepOpen(vacancy, lost[0]?.uid));
      isAmbiguous = true;
    } else if (vacancy.waitsFor) kept.delete(vacancy);
  }
  for (const vacancy of unseen) {
    vacancy.leftUnseen = isAmbiguous;
    // `chargeRolled` would move it to one zone of several that may be short.
    if (isAmbiguous) vacancy.isRolled = false;
  }
}
