import { Type, type Static } from 'typebox';

export const ConditionSchema = Type.Object({
  type: Type.String({ description: 'What the condition is about.' }),
  status: Type.Enum(['True', 'False', 'Unknown'], { type: 'string', description: 'Whether it holds.' }),
  reason: Type.String({ description: 'The cause, in one word.' }),
  message: Type.String({ description: 'The cause and what to do about it.' }),
  observedGeneration: Type.Optional(Type.Integer({ description: 'The generation of the spec that was judged.' })),
  lastTransitionTime: Type.String({ format: 'date-time', description: 'When the status last changed.' }),
});

export type Condition = Static<typeof ConditionSchema>;

export interface ConditionInput {
  type: string;
  holds: boolean;
  reason: string;
  message: string;
}

/** Keeps the transition time of each condition whose status is unchanged, so that an idle object is never rewritten. */
export function toConditions(
  conditions: readonly ConditionInput[],
  previous: readonly Condition[] | undefined,
  observedGeneration: number,
  now: Date,
): Condition[] {
  return conditions.map(({ type, holds, reason, message }) => {
    const status = holds ? 'True' : 'False';
    const same = previous?.find((condition) => condition.type === type && condition.status === status);
    const lastTransitionTime = same?.lastTransitionTime ?? now.toISOString().replace(/\.\d+Z$/, 'Z');
    return { type, status, reason, message, observedGeneration, lastTransitionTime };
  });
}

export type Problem = readonly [reason: string, message: string] | false | undefined;

/** A condition that is True when all is well. */
export function unless(type: string, problem: Problem, allIsWell: string): ConditionInput {
  const [reason, message] = problem || ['AsExpected', allIsWell];
  return { type, holds: !problem, reason, message };
}
