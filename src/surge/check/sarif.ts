import { isAbsolute, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import { VERSION } from '../../runtime/package.js';
import { RULES } from '../situation.js';
import { STDIN } from './files.js';
import type { Place } from './input-error.js';
import { describeWorkload, type Entry, type Report } from './report.js';

const LEVELS = { refused: 'error', warned: 'warning', unjudged: 'note', waived: 'note' };

function uriOf(file: string): string {
  if (file === STDIN) return 'stdin';
  return isAbsolute(file) ? pathToFileURL(file).href : file.split(sep).map(encodeURIComponent).join('/');
}

function physicalLocation({ file, line }: Partial<Place>): object | undefined {
  if (file === undefined) return undefined;
  return { artifactLocation: { uri: uriOf(file) }, region: line === undefined ? undefined : { startLine: line } };
}

function resultOf(entry: Entry): object {
  const { rule, verdict, kind, namespace, name, message, reason } = entry;
  const logicalLocations = [{ name, fullyQualifiedName: `${namespace}/${kind}/${name}`, kind: 'resource' }];
  return {
    ruleId: rule,
    level: LEVELS[verdict],
    message: { text: `${verdict === 'unjudged' ? 'Could not judge ' : ''}${describeWorkload(entry)}: ${message}` },
    locations: [{ physicalLocation: physicalLocation(entry), logicalLocations }],
    suppressions: reason === undefined ? undefined : [{ kind: 'inSource', justification: reason }],
  };
}

/** SARIF 2.1.0, which code-scanning services read. */
export function asSarif({ findings, unjudged, waived, errors }: Report): object {
  const rules = RULES.map(({ id, summary }) => ({ id, shortDescription: { text: summary } }));
  const toolExecutionNotifications = errors.map((error) => ({
    level: 'error',
    message: { text: error.message },
    locations: [{ physicalLocation: physicalLocation(error) }],
  }));
  return {
    $schema: 'https://json.schemastore.org/sarif-2.1.0.json',
    version: '2.1.0',
    runs: [
      {
        tool: { driver: { name: 'zonewarden', version: VERSION, rules } },
        invocations: [{ executionSuccessful: errors.length === 0, toolExecutionNotifications }],
        results: [...findings, ...unjudged, ...waived].map(resultOf),
      },
    ],
  };
}
