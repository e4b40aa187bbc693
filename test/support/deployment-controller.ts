// The sizes that Kubernetes' Deployment controller gives its ReplicaSets, which are listed oldest first.
interface ReplicaSet {
  size: number;
  available: number;
}

const sum = (numbers: number[]) => numbers.reduce((total, each) => total + each, 0);

/** One pass of a rolling update. */
export function nextSizes(sets: ReplicaSet[], wanted: number, { maxSurge, maxUnavailable }) {
  const sizes = sets.map(({ size }) => size);
  const newest = sets.at(-1);
  const grown = Math.min(wanted, newest.size + Math.max(0, wanted + maxSurge - sum(sizes)));
  if (grown !== newest.size) return sizes.with(-1, grown);

  const shrinkOld = (count: number, mostOf: (index: number) => number) => {
    for (let index = 0; index < sets.length - 1; index++) {
      const taken = Math.max(0, Math.min(count, mostOf(index)));
      sizes[index] -= taken;
      count -= taken;
    }
  };
  const least = wanted - maxUnavailable;
  const room = sum(sizes) - least - (newest.size - newest.available);
  if (room <= 0) return sizes;
  shrinkOld(room, (index) => sizes[index] - sets[index].available);
  shrinkOld(sum(sets.map(({ available }) => available)) - least, (index) => sizes[index]);
  return sizes;
}

/** A change of `replicas` is shared among the ReplicaSets that have pods, and the largest takes what is left over. */
export function scaledSizes(sets: ReplicaSet[], before: number, wanted: number, { maxSurge }) {
  const sizes = sets.map(({ size }) => size);
  const active = [...sizes.keys()].filter((index) => sizes[index] > 0);
  if (active.length <= 1) return sizes.with(active[0] ?? -1, wanted);
  const change = wanted + maxSurge - sum(sizes);
  active.sort((left, right) => sizes[right] - sizes[left] || (change > 0 ? right - left : left - right));
  let left = change;
  for (const index of active) {
    const share = Math.round((sizes[index] * (wanted + maxSurge)) / (before + maxSurge)) - sizes[index];
    const added = left === 0 ? 0 : change > 0 ? Math.min(share, left) : Math.max(share, left);
    sizes[index] += added;
    left -= added;
  }
  return sizes.with(active[0], Math.max(0, sizes[active[0]] + left));
}
