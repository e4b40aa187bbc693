// A budget's `checks`, and why one may keep a zone shut.
import { Type, type Static } from 'typebox';
import { intOrString, keyedBy, rules, stringMap, wholeNumber } from '../kube/definition.js';

export const CHECKS_PASSING = 'ChecksPassing';
/** The reason of a condition that is True, while its last sample is from before a pod left or came back. */
export const AWAITING_SAMPLE = 'AwaitingSample';

const text = (description: string, maxLength: number, pattern?: string): Type.TString =>
  Type.String({ description, minLength: 1, maxLength, ...(pattern && { pattern }) });

export const shortName = (description: string): Type.TString =>
  text(description, 63, '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$');
const objectName = (description: string): Type.TString => text(description, 253, '^[a-z0-9][-a-z0-9.]*$');

const KEY = String.raw`[^.\[\]{}*]+`;
const BRACKETS = String.raw`\[(\*|[^\[\]*?=!<>~ \x22\x27]+(=([^\[\]= \x22\x27][^\[\]]*)?)?)\]`;
// JSONPath's root, slices and negative indexes would be taken for keys, and never found.
const FOREIGN = String.raw`^\$([.\[]|$)|\[(-\d+|-?\d*:-?\d*)\]`;

export function path(description: string): Type.TString {
  const rule = `self.matches(r'^(${KEY}|${BRACKETS})(\\.${KEY}|${BRACKETS})*$') && !self.matches(r'${FOREIGN}')`;
  const message = 'must be a path such as a.b, a[0], a[*].b or a[key=value].b, with no $, quotes or comparisons';
  return Type.String({ description, minLength: 1, maxLength: 256, ...rules([rule, message]) });
}

export const metricFields = {
  metric: Type.Optional(text('A metric in the Prometheus text format.', 256, '^[a-zA-Z_:][a-zA-Z0-9_:]*$')),
  labels: Type.Optional(
    Type.Unsafe<Record<string, string>>({ ...stringMap('Only the series with these labels.'), maxProperties: 16 }),
  ),
};

const seconds = (minimum: number, maximum: number, description: string): Type.TOptional<Type.TInteger> =>
  Type.Optional(wholeNumber(minimum, description, { maximum }));

export const timingFields = {
  timeoutSeconds: seconds(1, 120, 'How long one answer may take. The default is 3.'),
  periodSeconds: seconds(1, 600, 'The time between samples. By default it is 15 at rest, and 2 or less in a drain.'),
};

export const HttpGetSchema = Type.Object(
  {
    port: intOrString(
      "A number, or the name of one of the pod's ports.",
      'type(self) == int ? self >= 1 && self <= 65535 : size(self) >= 1 && size(self) <= 15',
      'must be from 1 to 65535, or the name of a port',
    ),
    path: Type.Optional(text('With any query, in printable ASCII. The default is /.', 1024, '^/[!-~]*$')),
    scheme: Type.Optional(
      Type.Enum(['HTTP', 'HTTPS'], {
        type: 'string',
        description: "HTTPS verifies the certificate only against the Secret's ca.crt. The default is HTTP.",
      }),
    ),
    secretName: Type.Optional(
      objectName('A Secret with any of token, username, password, ca.crt, tls.crt and tls.key.'),
    ),
    httpHeaders: Type.Optional(
      Type.Array(
        Type.Object({ name: text('Its name.', 64, '^[-A-Za-z0-9]+$'), value: text('Its value.', 1024, '^[ -~]*$') }),
        { maxItems: 8, description: 'Headers to send. Anyone who may read the budget can read them.' },
      ),
    ),
  },
  { description: 'Asks the available pods that the budget selects.' },
);

const ExpectSchema = Type.Object(
  {
    field: Type.Optional(path('A path into the JSON, such as status.health. Every value that it finds must be good.')),
    ...metricFields,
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
    description: 'What the answer must say. Without it, any 2xx passes.',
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
    name: shortName('Names the check in refusals and metrics.'),
    httpGet: Type.Optional(HttpGetSchema),
    object: Type.Optional(
      Type.Object(
        {
          apiVersion: text('Its API version.', 317, '^([a-z0-9][-a-z0-9.]*/)?[a-z0-9]+$'),
          kind: text("Its kind, which the chart's checks.objects must list.", 63, '^[A-Za-z][-A-Za-z0-9]*$'),
          name: objectName('Its name.'),
        },
        { description: "Reads an object in the budget's namespace." },
      ),
    ),
    prometheus: Type.Optional(
      Type.Object(
        {
          server: shortName("A name from the chart's checks.prometheus."),
          query: text('PromQL. $expectedPods and $recoveredAt, in Unix seconds, are filled in.', 4096),
        },
        { description: 'Passes when the answer is a vector that is whole, not empty, and holds no NaN.' },
      ),
    ),
    expect: Type.Optional(ExpectSchema),
    holdSeconds: seconds(0, 86_400, 'How long it must have passed without a break. The default is 0.'),
    ...timingFields,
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
  ...keyedBy('name'),
  description: 'A zone that was disrupted stays held until all of these pass. While one fails, no zone opens.',
});

export type Check = Static<typeof CheckSchema>;
export type HttpGet = Static<typeof HttpGetSchema>;
export type Expectation = Static<typeof ExpectSchema>;

/** What is wrong with one answer. `problem` follows its subject in a sentence. */
export type Fault = { kind: 'value'; value: string } | { kind: 'error'; problem: string };
/** `subject` is the pod, object or server that was asked. */
export type FailedSample = Fault & { subject: string };

export type CheckWait =
  | ({ check: Check } & (FailedSample | { kind: 'unsampled' | 'recovering' | 'holding' }))
  /** As the server put it in the budget's status, for a command, which samples nothing. */
  | { kind: 'reported'; message: string };
