// A budget's `checks`, and why one may keep a zone shut.
import { Type, type Static } from 'typebox';
import { stringMap } from '../kube/definition.js';

export const CHECKS_PASSING = 'ChecksPassing';

const text = (description: string, maxLength: number, pattern?: string): Type.TString =>
  Type.String({ description, minLength: 1, maxLength, ...(pattern && { pattern }) });

function rules(...pairs: [rule: string, message: string][]): Record<string, unknown> {
  return { 'x-kubernetes-validations': pairs.map(([rule, message]) => ({ rule, message })) };
}

const NAME = '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$';

const HttpGetSchema = Type.Object(
  {
    port: Type.Unsafe<number | string>({
      'x-kubernetes-int-or-string': true,
      description: "A number, or the name of one of the pod's ports.",
      ...rules([
        'type(self) == int ? self >= 1 && self <= 65535 : size(self) >= 1 && size(self) <= 15',
        'must be from 1 to 65535, or the name of a port',
      ]),
    }),
    path: Type.Optional(text('With any query, in printable ASCII. The default is /.', 1024, '^/[!-~]*$')),
    scheme: Type.Optional(
      Type.Enum(['HTTP', 'HTTPS'], {
        type: 'string',
        description: 'As in a probe, HTTPS verifies no certificate. The default is HTTP.',
      }),
    ),
    httpHeaders: Type.Optional(
      Type.Array(
        Type.Object({ name: text('Its name.', 64, '^[-A-Za-z0-9]+$'), value: text('Its value.', 1024, '^[ -~]*$') }),
        {
          maxItems: 8,
          description: 'Headers to send. Anyone who may read the budget can read them.',
        },
      ),
    ),
  },
  { description: 'Asks every available pod that the budget selects. With no `expect`, any 2xx passes.' },
);

const ExpectSchema = Type.Object(
  {
    field: Type.Optional(
      text(
        'A path into the JSON, such as status.health or status.conditions[type=Ready].status.',
        256,
        String.raw`^[^.\[\]]+(\.[^.\[\]]+|\[[^\[\]]+\])*$`,
      ),
    ),
    metric: Type.Optional(
      text(
        'A metric in the Prometheus text format. Every series must be within bounds.',
        256,
        '^[a-zA-Z_:][a-zA-Z0-9_:]*$',
      ),
    ),
    labels: Type.Optional(
      Type.Unsafe<Record<string, string>>({ ...stringMap('Only the series with these labels.'), maxProperties: 16 }),
    ),
    in: Type.Optional(
      Type.Array(Type.Unsafe<number | string>({ 'x-kubernetes-int-or-string': true }), {
        minItems: 1,
        maxItems: 16,
        description: "The field's good values, compared as text. Quote true and false.",
      }),
    ),
    min: Type.Optional(Type.Number({ description: 'The lowest good value.' })),
    max: Type.Optional(Type.Number({ description: 'The highest good value.' })),
  },
  {
    description: 'What the answer must say.',
    ...rules(
      ['has(self.field) != has(self.metric)', 'needs either field or metric'],
      ['has(self.__in__) != (has(self.min) || has(self.max))', 'needs either in, or min or max'],
      ['has(self.metric) ? !has(self.__in__) : !has(self.labels)', 'in goes with field, and labels with metric'],
      ['!has(self.min) || !has(self.max) || self.min <= self.max', 'min must not be above max'],
    ),
  },
);

const CheckSchema = Type.Object(
  {
    name: text('Names the check in refusals and metrics.', 63, NAME),
    httpGet: Type.Optional(HttpGetSchema),
    object: Type.Optional(
      Type.Object(
        {
          apiVersion: text('Its API version.', 317, '^([a-z0-9][-a-z0-9.]*/)?[a-z0-9]+$'),
          kind: text("Its kind, which the chart's checks.objects must list.", 63, '^[A-Za-z][-A-Za-z0-9]*$'),
          name: text('Its name.', 253, '^[a-z0-9][-a-z0-9.]*$'),
        },
        { description: "Reads an object in the budget's namespace." },
      ),
    ),
    prometheus: Type.Optional(
      Type.Object(
        {
          server: text("A name from the chart's checks.prometheus.", 63, NAME),
          query: text('PromQL. $expectedPods and $recoveredAt, in Unix seconds, are filled in.', 4096),
        },
        { description: 'Passes when the answer is not empty and holds no NaN.' },
      ),
    ),
    expect: Type.Optional(ExpectSchema),
    holdSeconds: Type.Optional(
      Type.Integer({
        minimum: 0,
        maximum: 86_400,
        description: 'How long it must have passed without a break. The default is 0.',
      }),
    ),
  },
  rules(
    [
      '[has(self.httpGet), has(self.object), has(self.prometheus)].exists_one(given, given)',
      'needs exactly one of httpGet, object and prometheus',
    ],
    ['!has(self.object) || (has(self.expect) && has(self.expect.field))', 'object needs expect.field'],
    ['!has(self.prometheus) || !has(self.expect)', 'prometheus takes no expect: put the comparison in the query'],
  ),
);

export const ChecksSchema = Type.Array(CheckSchema, {
  maxItems: 8,
  'x-kubernetes-list-type': 'map',
  'x-kubernetes-list-map-keys': ['name'],
  description: 'A zone that was disrupted stays held until all of these pass. While one fails, no zone opens.',
});

export type Check = Static<typeof CheckSchema>;
export type Expectation = Static<typeof ExpectSchema>;

/** What is wrong with one answer. `problem` follows its subject in a sentence. */
export type Fault = { kind: 'value'; value: string } | { kind: 'error'; problem: string };
/** `subject` is the pod, object or server that was asked. */
export type FailedSample = Fault & { subject: string };

export type CheckWait =
  | ({ check: Check } & (FailedSample | { kind: 'unsampled' | 'recovering' | 'holding' }))
  /** As the server put it in the budget's status, for a command, which samples nothing. */
  | { kind: 'reported'; message: string };
