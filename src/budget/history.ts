import { Type, type Static } from 'typebox';

export const MOST_OPENINGS = 20;

const time = (description: string): Type.TString => Type.String({ format: 'date-time', description });

const OpeningSchema = Type.Object({
  zone: Type.String({ description: 'The zone.' }),
  openedAt: time('When its first eviction was approved.'),
  lastEvictedAt: time('When its last one was.'),
  recoveredAt: Type.Optional(time('When its pods were back and its checks passed. Absent until then.')),
  pods: Type.Integer({ description: 'How many available pods were evicted.' }),
  requestedBy: Type.Array(Type.String(), { description: 'The first few of the users who asked.' }),
});

export const HistorySchema = Type.Array(OpeningSchema, {
  description: `The last ${MOST_OPENINGS} times that evictions opened a zone, oldest first.`,
});

/** One zone's time open, from its first eviction to its recovery. */
export type Opening = Static<typeof OpeningSchema>;
