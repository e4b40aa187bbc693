import { definitionFiles } from '../../dist/server/definitions.js';
import { annotationsPage } from './annotations.mjs';
import { apiPage } from './api.mjs';
import { metricsPage } from './metrics.mjs';
import { recipesPage } from './recipes.mjs';
import { valuesPage } from './values.mjs';

const HEADER = '<!-- Written by `npm run generate`. Do not edit. -->';

/** By path from the package's root. */
export function generatedFiles() {
  const pages = { api: apiPage(), values: valuesPage(), annotations: annotationsPage(), metrics: metricsPage() };
  const texts = Object.entries(pages).map(([name, blocks]) => [
    `docs/reference/${name}.md`,
    `${[HEADER, ...blocks].join('\n\n')}\n`,
  ]);
  return new Map([...definitionFiles(), ...texts, ['docs/recipes.md', `${[HEADER, ...recipesPage()].join('\n\n')}\n`]]);
}
