// A ResourceQuota with no room for one more pod keeps the surge pod from being created at all.
import { plural } from '../../runtime/text.js';
import { isFinished } from '../../topology/pod.js';
import { amountIn, demandOf } from '../demand.js';
import { whySurge } from '../phrases.js';
import { appliesTo } from '../quota.js';
import { fixFor } from '../room.js';
import { POD_SPEC, type Rule } from '../rule.js';
import { mustSurge, peakOf } from '../subject.js';

export const quotaSurge: Rule = {
  id: 'quota-surge',
  summary: "The namespace's ResourceQuota has no room for a surge pod.",
  isAdvisory: true,
  check(situation) {
    const { subject, placement, view } = situation;
    const quotas = view.quotas.in(subject.namespace);
    if (quotas.size === 0 || !mustSurge(subject)) return undefined;
    const demand = demandOf(subject.pod);
    const wanted = subject.kind === 'DaemonSet' ? placement.eligible()?.length : subject.replicas;
    if (!wanted) return undefined;
    const peak = subject.kind === 'DaemonSet' ? wanted + 1 : peakOf(subject);
    const own = placement.ownPods().filter((pod) => !isFinished(pod));
    const rooms = [...quotas.values()]
      .filter((quota) => appliesTo(quota, subject.pod, demand))
      .flatMap(({ name, caps }) =>
        caps.flatMap(({ key, resource, hard, used }) => {
          const need = amountIn(demand, resource);
          const others = Math.max(0, used - own.reduce((sum, pod) => sum + amountIn(pod.demand, resource), 0));
          const room = Math.max(0, Math.floor((hard - others) / need));
          // Running pods that are larger than their successors leave less room than that.
          const isFullNow = own.length === wanted && used + need > hard;
          return need > 0 ? { name, key, room: isFullNow ? Math.min(room, wanted) : room } : [];
        }),
      );
    const [tightest] = rooms.sort((left, right) => left.room - right.room);
    if (!tightest || tightest.room >= peak) return undefined;
    const { name, key, room } = tightest;
    return {
      outlook: room < wanted ? 'risky' : 'hangs',
      problem: `${key} of ResourceQuota ${name} has room for only ${plural(room, 'pod')}, and an update needs ${peak} at once: ${whySurge(subject)}`,
      fix: room < wanted ? 'Raise the quota' : fixFor(situation, wanted),
      field: [...POD_SPEC, 'containers'],
    };
  },
};
