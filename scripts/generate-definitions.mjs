// Writes the chart's CRDs from the schemas in src.
import { writeFileSync } from 'node:fs';
import { definitionFiles } from '../dist/server/definitions.js';

for (const [path, text] of definitionFiles()) writeFileSync(path, text);
