import { Document, visit } from 'yaml';
import { listSome, plural, printable } from '../runtime/text.js';
import type { Finding } from './findings.js';

const ASSUMPTION = 'Each budget assumes that its application has the capacity to serve without one zone.';

function spreadOf({ zones }: Finding): string {
  return listSome(Object.entries(zones).map(([zone, pods]) => `${zone}=${pods}`)) || '-';
}

export function drawTable(findings: readonly Finding[], notes: readonly string[]): string[] {
  const header = ['WORKLOAD', 'SPREAD', 'AFTER A ZONE LOSS', 'WAVES TODAY', 'WOULD TAKE', 'EVIDENCE'];
  const rows = findings.map((finding) => {
    const { namespace, name, left, pods, wavesToday, wavesProposed, builtInBudgets, evidence } = finding;
    const waves = wavesProposed ? `${wavesProposed}${evidence === 'copies' ? ' or more' : ''}` : '-';
    const today = wavesToday === 1 && builtInBudgets.length === 0 ? '1 (no budget)' : `${wavesToday}`;
    return [`${namespace}/${name}`, spreadOf(finding), `${left} of ${pods}`, today, waves, evidence].map(printable);
  });
  const widths = header.map((title, column) =>
    rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), title.length),
  );
  const line = (cells: readonly string[]): string =>
    cells
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd();
  const proposed = findings.flatMap(({ budgets }) => budgets).length;
  return [
    line(header),
    ...findings.flatMap(({ warnings, budgets, advice, evidence }, index) => [
      line(rows[index] ?? []),
      ...[...warnings, ...(budgets.length === 0 || evidence === 'none' ? advice.slice(0, 1) : [])].map(
        (text) => `  ${printable(text)}`,
      ),
    ]),
    '',
    ...notes,
    proposed > 0
      ? `Run again with -o yaml for ${plural(proposed, 'budget')}, and what to remove afterwards.`
      : 'No budget is proposed.',
  ];
}

function yamlOf(object: object): string {
  const document = new Document(object, { version: '1.1', aliasDuplicateObjects: false });
  // kubectl reads more texts as numbers than any YAML schema does, such as 0X1F.
  visit(document, {
    Scalar(_key, scalar) {
      if (typeof scalar.value === 'string' && /^\d[^%]*$/.test(scalar.value)) scalar.type = 'QUOTE_DOUBLE';
    },
  });
  return document.toString({ lineWidth: 0, directives: false }).trimEnd();
}

export function drawYaml(findings: readonly Finding[], notes: readonly string[]): string[] {
  const comment = (text: string): string => `# ${printable(text)}`;
  const remarks = (finding: Finding): string[] => {
    const { namespace, name, left, pods, wavesToday, wavesProposed, warnings, advice, evidence } = finding;
    const waves = wavesProposed ? ` Waves in a full drain: ${wavesToday} today, ${wavesProposed} with this.` : '';
    return [
      `${namespace}/${name}: ${spreadOf(finding)}. A zone's loss leaves ${left} of ${pods}. Evidence: ${evidence}.${waves}`,
      ...warnings,
      ...advice,
    ].map(comment);
  };
  // Comments alone would make an empty document, which some tools refuse.
  const without = findings.filter(({ budgets }) => budgets.length === 0).flatMap(remarks);
  const documents = findings.flatMap((finding) =>
    finding.budgets.map((budget, index) => [
      ...(index === 0 ? remarks(finding) : [comment(`For one part of ${finding.name}.`)]),
      yamlOf(budget),
    ]),
  );
  const preface = [...[ASSUMPTION, ...notes].map(comment), ...without, ''];
  return [...preface, ...documents.flatMap((lines, index) => (index > 0 ? ['---', ...lines] : lines))];
}
