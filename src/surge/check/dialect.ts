// kubectl's YAML: the booleans and octals of 1.1, with no dates and no base 60, and any tag.
import { FAILSAFE_SCHEMA, Type } from 'js-yaml';

function scalar(name: string, pattern: RegExp, construct: (text: string) => unknown): Type {
  const resolve = (text: string | null): boolean => pattern.test(text ?? '');
  return new Type(`tag:yaml.org,2002:${name}`, { kind: 'scalar', resolve, construct });
}

function integerOf(text: string): number {
  const digits = text.replace(/^[-+]|_/g, '').replace(/^0(?=\d)/, '0o');
  return (text.startsWith('-') ? -1 : 1) * Number(digits);
}

export const KUBECTL_SCHEMA = FAILSAFE_SCHEMA.extend({
  implicit: [
    scalar('null', /^(|~|null|Null|NULL)$/, () => null),
    scalar('bool', /^([yYnN]|[yY]es|YES|[nN]o|NO|[tT]rue|TRUE|[fF]alse|FALSE|[oO]n|ON|[oO]ff|OFF)$/, (text) =>
      /^([yt]|on)/i.test(text),
    ),
    scalar('int', /^[-+]?(0x[\da-f_]+|0b[01_]+|0o?[0-7_]*|[1-9][\d_]*)$/i, integerOf),
    scalar('float', /^[-+]?(\.\d+|\d[\d_]*(\.\d*)?)(e[-+]?\d+)?$/i, (text) => Number(text.replaceAll('_', ''))),
    scalar('merge', /^<<$/, (text) => text),
  ],
  explicit: (['scalar', 'sequence', 'mapping'] as const).map((kind) => new Type('', { kind, multi: true })),
});
